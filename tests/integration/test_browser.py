"""The HTML page in headless Chromium and Firefox, used as a reviewer would use it."""

import json
import shlex
import shutil
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from commands import ROOT, SAMPLES, invoke, report, write_csv, write_json, write_text
from scenes import loose_scenes, save

STREET = "detect", SAMPLES / "coco.json", SAMPLES / "dets.json"
GALLERY = *STREET, "--images", SAMPLES / "street"
NAMES = ["10", "9", "bobcat", "catfish", "Cat", *(f"thing {n}" for n in range(74)), "absent"]
HOSTILE = [
    "</script><script>window.hacked=1</script>",
    "<img src=x onerror=window.hacked=1>",
    '"><svg onload=window.hacked=1>',
    "<!--{{ 7*7 }} ${1} {}",
    "__proto__",
]
PHONE = {"viewport": {"width": 375, "height": 700}}
PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
PATIENCE_MS = 60_000  # only a failing test waits this long, also on a busy machine
# In a stock Firefox, Playwright cannot print, set the colour scheme, turn scripts off, or follow
# Back to another page.
chromium_only = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


@pytest.fixture(scope="module")
def launch():
    """Starts each browser once, when it is first needed."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:

        @cache
        def launch(name):
            path = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
            assert path, f"These tests need {name} on the PATH."
            channel = "moz-firefox" if name == "firefox" else None  # over WebDriver BiDi
            return playwright[name].launch(executable_path=path, channel=channel)

        yield launch


@pytest.fixture(params=PROGRAMS)
def browser(request, launch):
    return launch(request.param)


@pytest.fixture
def show(browser, folder):
    """Opens the page of a command. It must raise no error and ask for nothing."""
    problems, contexts = [], []

    def show(*arguments, address="", **settings):
        result = invoke(*arguments, "-o", "page.html")
        assert result.exit_code in (0, 1), result.stderr
        contexts.append(browser.new_context(**settings))
        contexts[-1].set_default_timeout(PATIENCE_MS)
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        page.goto((folder / "page.html").as_uri() + address)
        return page

    yield show
    for context in contexts:
        context.close()
    assert [str(problem) for problem in problems] == []


@pytest.fixture
def eighty(folder):
    """Each class but the last has 20 examples. Five of catfish's are taken for bobcat."""
    labels = np.repeat(np.arange(79), 20)
    logits = np.random.default_rng(0).normal(size=(len(labels), 80))
    logits[np.arange(len(labels)), labels] += 7
    logits[60:65, 2] = 20
    np.savez("both", logits=logits, labels=labels)
    return "classify", "both.npz", "--names", write_text("names.txt", "\n".join(NAMES))


def column(page, grid, number=1):
    return page.locator(f"{grid} tbody td:nth-child({number})").all_text_contents()


def go_back(page):
    """Playwright's own `go_back` waits for a page to load, which Firefox need not report."""
    page.evaluate("history.back()")


def wait_until_drawn(page):
    """The page answers a change of size in its next frame, which has ended when another starts."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def tile(place, label):
    return place.locator(f"dt:text-is('{label}') + dd").first


def test_sorting(show, eighty):
    page = show(*eighty)
    heading = page.locator("#classes-1").get_by_role("button", name="Class")
    heading.click()
    assert column(page, "#classes-1")[:6] == ["9", "10", "bobcat", "Cat", "catfish", "thing 0"]
    for _ in range(2):
        assert column(page, "#classes-1")[-1] == "absent"
        heading.press("Enter")
    page.locator("#classes-1").get_by_role("button", name="Recall").click()
    assert column(page, "#classes-1")[0] == "catfish"
    recalls = list(map(float, column(page, "#classes-1", 4)[:-1]))
    assert recalls == sorted(recalls)


def test_words_to_the_right_of_numbers_sort_as_text(show, eighty):
    page = show(*eighty, "--intervals", "--resamples", 100)
    page.locator("#details-1").get_by_role("button", name="Method").click()
    methods = column(page, "#details-1", 4)
    assert (methods, len(set(methods))) == (sorted(methods), 2)


def test_a_filter_trims_ranks_counts_and_survives_back(show, eighty):
    page, due = show(*eighty), ["Cat", "catfish", "bobcat"]
    grid = page.locator("#classes-1")
    grid.get_by_role("searchbox").fill("  cat ")
    assert column(page, "#classes-1") == due
    expect(grid.get_by_role("status")).to_have_text("3 of 80 rows")
    grid.get_by_role("link", name="bobcat").click()
    grid.get_by_role("searchbox").fill("thing")
    go_back(page)
    expect(grid.locator("tbody td:first-child")).to_have_text(due)
    page.get_by_role("navigation").get_by_role("link", name="Curves").click()
    page.reload()
    expect(grid.locator("tbody td:first-child")).to_have_text(due)
    expect(grid.get_by_role("searchbox")).to_have_value("  cat ")


@chromium_only
def test_a_filter_survives_a_visit_to_another_page(show, eighty):
    page = show(*eighty)
    page.locator("#classes-1").get_by_role("searchbox").fill("bob")
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#classes-1 tbody td:first-child")).to_have_text(["bobcat"])


def test_choosing_a_class(show, eighty):
    page = show(*eighty)
    view, name = page.locator("#class"), page.locator(".class-name span")
    page.get_by_label("Open a class").fill("catf")
    page.keyboard.press("Enter")
    expect(name).to_have_text("catfish")
    expect(tile(view, "Recall")).to_have_text("0.750")
    expect(
        view.locator("svg.plot[aria-label^='Precision and'], svg.plot[aria-label=ROC]")
    ).to_have_count(2)
    assert column(page, "#class .grid", 3)[:5] == ["bobcat"] * 5
    taken_for = view.locator("figure", has_text="What it is taken for")
    expect(taken_for).to_contain_text("0.250 (5)")
    taken_for.get_by_role("link", name="bobcat").click()
    expect(name).to_be_in_viewport()
    expect(view.locator("figure", has_text="What is taken for it")).to_contain_text("catfish")
    go_back(page)
    expect(name).to_have_text("catfish")
    page.evaluate("location.hash = '#class=79'")
    expect(name).to_have_text("absent")
    assert len(page.locator("[data-chart=pr] path title, [data-chart=pr] a > title").all()) == 79


def test_a_class_shows_its_change_and_its_slices(show):
    page = show(
        *STREET, "--baseline", STREET[2], "--slices", SAMPLES / "slices.csv", "--resamples", 100
    )
    page.locator("#classes-1").get_by_role("link", name="truck").click()
    view = page.locator("#class")
    expect(view.locator(".grid", has_text="AP by class, against the baseline")).to_contain_text(
        "truck"
    )
    expect(view.locator("figure", has_text="by slice")).to_contain_text("light=night")
    expect(page.locator("[data-chart=slices_light] line.interval")).to_have_count(6)


def test_the_slider_shows_what_its_option_gives(show):
    page = show(*STREET)
    view = page.locator("#threshold")
    view.get_by_role("slider").focus()
    expect(view.locator("code")).to_have_text("--conf 0.25")
    for _ in range(25):
        page.keyboard.press("ArrowRight")
    expect(view.locator("code")).not_to_have_text("--conf 0.25")
    due = report(*STREET, *shlex.split(view.locator("code").text_content()))["metrics"]
    shown = [tile(view, name).text_content() for name in ("Precision", "Recall", "False positives")]
    assert shown == [f"{due['precision']:.3f}", f"{due['recall']:.3f}", str(due["fp"])]


def test_the_navigation_leads_to_the_slider_of_a_class_at_its_threshold(show, eighty):
    page = show(*eighty, "--threshold", "bobcat=0.123456", address="#class=2")
    page.get_by_role("navigation").get_by_role("link", name="Threshold").click()
    view = page.locator("#class-threshold")
    expect(view.get_by_role("slider")).to_be_in_viewport()
    expect(view.get_by_role("heading")).to_have_text("Threshold of bobcat: 0.123")
    expect(view.locator("code")).to_have_text("--threshold bobcat=0.123456")
    page.locator("#classes-1").get_by_role("link", name="catfish").click()
    expect(view).to_contain_text("starts at the best F1")
    expect(tile(view, "Recall")).to_have_text("0.750")


def test_a_long_table_is_one_stop_for_the_keyboard(show, eighty):
    page = show(*eighty)
    page.locator("#classes-1 a").first.focus()
    for key in ("ArrowDown", "ArrowDown", "Tab"):
        page.keyboard.press(key)
    expect(page.locator("#classes-1 :focus")).to_have_count(0)
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".class-name:focus")).to_contain_text("bobcat")


def test_on_a_phone_the_names_stay_in_view(show):
    page = show(*GALLERY, "--gate", "ap[*] > 0.5", "--name", "long" * 20, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    frame, name = page.locator("#classes-1 .scroll"), page.locator("#classes-1 td").first
    before = name.bounding_box()["x"]
    assert frame.evaluate("frame => { frame.scrollLeft = 999; return frame.scrollLeft }") > 100
    assert name.bounding_box()["x"] == before
    picture = page.locator(".panels svg").first
    width = picture.bounding_box()["width"]
    picture.click()
    assert picture.bounding_box()["width"] > 1.9 * width


@chromium_only
@pytest.mark.parametrize(
    ("scheme", "media", "is_dark"),
    [("dark", "screen", True), ("light", "screen", False), ("dark", "print", False)],
)
def test_dark_mode(show, scheme, media, is_dark):
    page = show(*STREET, color_scheme=scheme)
    page.emulate_media(media=media)
    red = "key => +getComputedStyle(document.body)[key].match(/\\d+/)[0]"
    paper, ink = (page.evaluate(red, key) for key in ("backgroundColor", "color"))
    assert (ink - paper if is_dark else paper - ink) > 180


@chromium_only
def test_the_verdict_and_the_tables_need_no_script(show, eighty):
    page = show(
        *eighty,
        "--gate",
        "recall[*] >= 0.8",
        "--allow=classes_without_truth",
        java_script_enabled=False,
    )
    expect(page.get_by_role("heading", name="gate failed")).to_be_visible()
    expect(page.locator("#class")).to_be_hidden()
    page.emulate_media(media="print")
    assert len(column(page, "#classes-1")) == 80
    assert page.locator("#classes-1 .scroll").bounding_box()["height"] > 80 * 10


def test_the_gallery(show):
    page = show(*GALLERY)
    card = page.locator("#gallery .card").first
    expect(card.locator(".panels span")).to_have_text(["Ground truth", "Prediction"])
    styles = card.locator(".mistake").evaluate_all(
        "shapes => shapes.map(s => [s.textContent.trim().split(':')[0], "
        "s.getAttribute('stroke-dasharray')])"
    )
    assert set(dict(styles)) == {"missed", "false alarm"}
    assert len(set(dict(styles).values())) == 2
    card.get_by_role("button", name="Enlarge").press("Enter")
    wait_until_drawn(page)
    expect(card.locator(".tags text")).to_have_count(card.locator(".shape").count())
    tags = card.locator(".tags rect").evaluate_all(
        "tags => tags.map(tag => tag.getBoundingClientRect().toJSON())"
    )
    assert all(14 < tag["height"] < 18 for tag in tags)
    for a, b in combinations(tags, 2):
        assert any(
            a[p] + a[s] <= b[p] + 0.1 or b[p] + b[s] <= a[p] + 0.1
            for p, s in (("x", "width"), ("y", "height"))
        )
    page.keyboard.press("Escape")
    expect(card.get_by_role("button")).to_have_text("Enlarge")


def test_hostile_names_stay_text(show, folder):
    truth, detections = loose_scenes(0, classes=5, images=5)
    (folder / "pictures").mkdir()
    for category, image, name in zip(truth["categories"], truth["images"], HOSTILE, strict=True):
        category["name"], image["file_name"] = name, f"{name.replace('/', '')}.png"
        Image.new("RGB", (170, 150)).save(folder / "pictures" / image["file_name"])
    slices = write_csv("slices.csv", ["image_id", HOSTILE[1]], enumerate(HOSTILE, 1))
    files = save(truth, detections)
    page = show(
        "detect",
        *files,
        "--images",
        "pictures",
        "--slices",
        slices,
        "--name",
        HOSTILE[0],
        "--resamples",
        100,
    )
    for name in HOSTILE:
        page.get_by_label("Open a class").fill(name)
        page.keyboard.press("Enter")
        expect(page.locator(".class-name span")).to_have_text(name)
    assert HOSTILE[0] in page.title()
    assert page.evaluate("window.hacked") is None
    assert page.locator("script, img, [onload], [onerror]").count() == 2


@pytest.mark.parametrize(
    ("arguments", "chart"),
    [
        (("speed", SAMPLES / "model.py", "--iterations", 5), "latency"),
        (("anomaly", SAMPLES / "plates", SAMPLES / "plates/maps", "--resize"), "roc"),
        (("segment", SAMPLES / "scans/truth", SAMPLES / "scans/predicted", "--per-case"), "cases"),
        (
            (*STREET[:2], f"a={STREET[2]}", f"b={STREET[2]}", "--models", "--resamples", 100),
            "leaderboard",
        ),
        ((*STREET[:2], f"a={STREET[2]}", f"b={STREET[2]}", "--runs"), "runs"),
        (("report", SAMPLES.parent / "tests/fixtures/report_v1.json"), "by_class"),
    ],
)
def test_every_kind_of_report_is_drawn(show, arguments, chart):
    page = show(*arguments)
    expect(page.locator(f"[data-chart={chart}] :is(.mark, path.curve)").first).to_be_attached()
    assert page.locator("[data-chart]:empty, [data-view]:empty").count() == 0


def test_the_address_holds_the_id_of_the_class(show):
    page = show(*STREET, address="#class=3")  # its ids start at 1
    name = page.locator(".class-name")
    expect(name).to_have_text("truck id 3")
    page.locator("#classes-1").get_by_role("link", name="person").click()
    expect(name).to_have_text("person id 1")
    assert page.evaluate("location.hash") == "#class=1"
    page.evaluate("location.hash = '#class=0'")
    expect(page.get_by_role("alert")).to_have_text("No class has the id 0.")
    page.evaluate("location.hash = '#class=1'")
    expect(name).to_have_text("person id 1")


def test_filtering_keeps_the_order(show, eighty):
    page = show(*eighty)
    grid = page.locator("#classes-1")
    grid.get_by_role("button", name="Class").click()
    grid.get_by_role("searchbox").fill("cat")
    expect(grid.locator("tbody td:first-child")).to_have_text(["bobcat", "Cat", "catfish"])


def test_the_leaderboard_leads_sorts_by_number_and_draws_the_budget(show):
    stored = json.loads((ROOT / "tests/fixtures/release_1/reports/speed.json").read_text())
    stored["warnings"] = []
    quality = write_json("quality.json", report(*STREET))
    files = [f"{name}={quality}" for name in ("large", "small", "medium", "untimed")]
    for name, params in {"large": 25_000_000, "small": 900, "medium": 87_000}.items():
        stored["metrics"]["params"] = params
        files.append(f"{name}={write_json(f'{name}.json', stored)}")
    page = show("compare", *files, "--gate", "params <= 1e6")
    expect(page.locator("#choice :is(.grid, .chart)").first).to_contain_text("Leaderboard")
    page.locator("#choice-1").get_by_role("button", name="Parameters").click()
    names = [text.split()[1] for text in column(page, "#choice-1")]
    assert names == ["small", "medium", "large", "untimed"]

    chart = page.locator("[data-chart=pareto_params]")
    expect(chart.locator(".legend")).to_contain_text("params <= 1e6")
    budget = float(chart.locator(".plot .limit").get_attribute("x1"))
    too_large = float(chart.locator(".plot .bad rect").get_attribute("x"))
    within = [float(mark.get_attribute("cx")) for mark in chart.locator("circle.mark").all()]
    assert len(within) == 2
    assert max(within) < budget < too_large


def test_a_slice_that_fails_a_gate_is_marked(show):
    slices = "--slices", SAMPLES / "slices.csv", "--resamples", 100
    page = show(*STREET, *slices, "--gate", "ap[bicycle] >= 0.3 on light=*")
    expect(page.locator("#slices tr.failing td:first-child")).to_have_text(["night"])
    expect(page.locator("#slices .bad .label")).to_have_text(["night (10)"])
    page.locator("#classes-1").get_by_role("link", name="bicycle").click()
    expect(page.locator("#class .bad .label")).to_contain_text(["light=night"])
    page.locator("#classes-1").get_by_role("link", name="car").click()
    expect(page.locator("#class .bad")).to_have_count(0)


@pytest.mark.parametrize("section", ["#examples", "#class"])
def test_a_file_name_leads_to_its_picture(show, section):
    page = show(*GALLERY)
    link = page.locator(section).get_by_role("link", name="street_").first
    name = link.text_content()
    link.click()
    caption = page.locator(".card:target figcaption")
    expect(caption).to_contain_text(name)
    expect(caption).to_be_in_viewport()


def test_the_navigation_and_the_focused_row_stay_in_view(show, eighty):
    page = show(*eighty)
    navigation = page.get_by_role("navigation")
    navigation.get_by_role("link", name="Curves").click()
    expect(page.locator("#curves h2")).to_be_in_viewport()
    expect(navigation).to_be_in_viewport(ratio=0.9)
    is_uncovered = """() => {
        const { x, y, height } = document.activeElement.getBoundingClientRect();
        return [y + 2, y + height - 2].every(
            (at) => document.elementFromPoint(x + 2, at) === document.activeElement);
    }"""
    page.locator("#classes-1 a").first.focus()
    page.keyboard.press("End")
    for _ in range(24):  # past the top of the table's frame
        page.keyboard.press("ArrowUp")
        assert page.evaluate(is_uncovered)


def test_charts_and_tables_fill_the_width(show):
    page = show(*STREET, "--slices", SAMPLES / "slices.csv", "--resamples", 100)
    chart = page.locator("[data-chart=slices_light]").bounding_box()
    table = page.locator("#slices-2 table").bounding_box()
    assert chart["x"] + chart["width"] < table["x"]
    assert table["x"] + table["width"] > 0.95 * page.viewport_size["width"]
