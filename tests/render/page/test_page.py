"""The HTML page and its gallery."""

import csv
import json
import os
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from PIL import Image

from commands import SAMPLES, invoke, refusal, report, warnings, write_csv, write_text
from scenes import loose_scenes, save

NAMES = ["<script>alert(1)</script>", "[bold]", "=1+1", "$x$", "_a $\\oops{$"]
STREET = SAMPLES / "coco.json", SAMPLES / "dets.json"
MAPS = SAMPLES / "maps" / "truth", SAMPLES / "maps" / "predicted"
RUNS = {
    "classify": (
        "classify",
        SAMPLES / "preds.pt",
        SAMPLES / "labels.pt",
        "--baseline",
        SAMPLES / "preds.pt",
        "--resamples",
        100,
    ),
    "boxes": (
        "detect",
        *STREET,
        "--images",
        SAMPLES / "street",
        "--slices",
        SAMPLES / "slices.csv",
    ),
    "masks": ("segment", *STREET, "--images", SAMPLES / "street"),
    "maps": ("segment", *MAPS, "--images", MAPS[0]),
    "speed": ("speed", SAMPLES / "model.py", "--iterations", 5, "--warmup", 0),
}
FIGURES = {
    "classify": {"Precision and recall", "ROC", "Calibration", "Against the baseline"},
    "boxes": {
        "AP by class",
        "By object size",
        "Errors",
        "Calibration",
        "mAP by light",
    },
    "masks": {"Errors"},
    "maps": {"IoU by class"},
    "speed": {"Latency", "By layer"},
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(text := Path(path).read_text())
        self.data = json.loads(re.search(r'id="data">(.*?)</script>', text)[1])

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


@pytest.mark.parametrize("task", RUNS)
def test_each_tasks_page_is_self_contained(task, folder):
    result = invoke(*RUNS[task], "-o", "page.html")
    assert result.exit_code == 0, result.stderr
    page = Page("page.html")
    links = [
        value
        for _, fields in page.elements
        for key, value in fields.items()
        if key in ("src", "href")
    ]
    assert all(link.startswith(("data:", "#")) for link in links)
    titles = [chart["title"] for chart in page.data["charts"].values()]
    assert all(any(title.startswith(start) for title in titles) for start in FIGURES[task])
    assert bool(page.all("figure")) == ("--images" in RUNS[task])
    assert not re.search("Calibration|mistakes|By layer", result.stdout)


def test_users_text_stays_text_in_every_output(folder):
    truth, detections = loose_scenes(0, classes=5, images=5)
    (folder / "pictures").mkdir()
    for category, image, name in zip(truth["categories"], truth["images"], NAMES, strict=True):
        category["name"], image["file_name"] = (
            name,
            name.replace("/", "").replace("\\", "") + ".png",
        )
        Image.new("RGB", (170, 150)).save(folder / "pictures" / image["file_name"])
    with open("slices.csv", "w", newline="") as file:
        csv.writer(file).writerows([["image_id", NAMES[0]], *enumerate(NAMES, 1)])
    result = invoke(
        *("detect", *save(truth, detections), "--errors", "--thresholds", "--slices", "slices.csv"),
        *("--images", "pictures", "--warn", "ap[[bold]] > 1 on <script>alert(1)</script>=[bold]"),
        *("-o", "page.html", "-o", "page.md", "--errors-csv", "worst.csv"),
        *("--plots", "plots", "--plot-format", "svg"),
        columns=200,
    )
    assert result.exit_code == 0, result.stderr
    page = Page("page.html")
    assert len(page.all("script")) == 2
    assert len({card["data-sample"] for card in page.all("figure")} - {""}) == 5
    assert set(NAMES) <= set(page.texts)
    assert all(result.stdout.count(name) > 5 for name in NAMES)
    outside_code = re.sub("`[^`]*`", "", Path("page.md").read_text())
    assert not re.search(r"<script|\[bold|\$x", outside_code)
    with open("worst.csv") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)
    for name in ("pr", "confusion", "by_class"):
        texts = {
            e.text for e in ElementTree.parse(f"plots/{name}.svg").iter() if e.tag.endswith("text")
        }
        assert set(NAMES) <= texts


def test_the_verdict_comes_first_and_a_saved_report_gives_the_same_page(folder):
    assert (
        invoke("detect", *STREET, "--gate", "map > 0.9", "-o", "a.html", "-o", "a.json").exit_code
        == 1
    )
    texts = Page("a.html").texts
    assert texts.index("1 of 1 gate failed") < texts.index("mAP")
    invoke("report", "a.json", "-o", "b.html")
    assert Path("a.html").read_text() == Path("b.html").read_text()


def test_a_thousand_classes_with_a_baseline_and_slices_stay_small(folder):
    rng = np.random.default_rng(0)
    labels = np.arange(10_000) % 1000
    for name, lead in (("new", 3), ("old", 4)):
        logits = rng.normal(size=(10_000, 1000)).astype(np.float32)
        logits[np.arange(10_000), labels] += lead
        np.save(name, logits)
    np.save("labels", labels)
    write_text("names.txt", "\n".join(f"a class with a longish name {n}" for n in range(1000)))
    write_csv("slices.csv", ["site"], [[n // 1000] for n in range(10_000)])
    arguments = "new.npy", "labels.npy", "--names", "names.txt", "--slices", "slices.csv"
    gate = "--baseline", "old.npy", "--warn", "precision[*] >= baseline", "--resamples", 100
    report("classify", *arguments, *gate, "-o", "page.html")
    assert os.path.getsize("page.html") < 3_300_000
    page = Page("page.html")
    assert len(page.data["examples"]["rows"]) == len(page.data["sweep"]["classes"]) == 1000
    assert not any("--full" in text for text in page.texts)
    changes = [row["value"] for row in page.data["charts"]["comparison_by_class"]["rows"]]
    assert (len(changes), changes) == (1000, sorted(changes))


def test_the_gallery_of_a_classifier_shows_its_most_confident_mistake_first(folder):
    Path("both.csv").write_text(
        "file,label,prob\na.png,0,0.6\nb.png,0,0.9\nc.png,1,0.8\nd.png,1,0.45\n"
    )
    (folder / "pictures").mkdir()
    for name in "abc":
        Image.new("I;16", (9, 9)).save(f"pictures/{name}.png")
    document = report("classify", "both.csv", "--images", "pictures", "-o", "page.html")
    assert [svg["aria-label"] for svg in Page("page.html").all("svg")] == [
        f"{name}.png. Ground truth: 0. Prediction: 1" for name in "ba"
    ]
    assert "d.png" in warnings(document)["missing_pictures"]
    assert "-o report.html" in refusal("classify", "both.csv", "--images", "pictures")


def test_pictures_of_one_name_in_two_splits_are_refused(folder):
    for split in ("train", "val"):
        shutil.copytree(SAMPLES / "street", folder / "all" / split)
    assert "one split" in refusal("detect", *STREET, "--images", "all", "-o", "page.html")


def test_it_says_what_was_evaluated_without_folders(folder):
    old = shutil.copy(SAMPLES / "preds.pt", folder / "old.pt")
    np.save("decided.npy", torch.load(old).argmax(1))
    files = folder / "decided.npy", SAMPLES / "labels.pt"
    document = report("classify", *files, "--name", "v2", "--baseline", old, "-o", "page.html")
    assert document["inputs"] == {"predictions": ["decided.npy"], "truth": ["labels.pt"]}
    text = Path("page.html").read_text()
    for tag in ("title", "h1"):
        assert re.search(rf"<{tag}>.*v2.*decided.npy against labels.pt.*</{tag}>", text)
    assert str(folder) not in text
    assert str(SAMPLES) not in text


def test_the_charts_show_the_metric_of_a_failed_gate(folder):
    np.savez("new", preds=[0] * 30 + [1] * 10, labels=[0] * 20 + [1] * 20)
    np.savez("old", preds=[0] * 20 + [1] * 20, labels=[0] * 20 + [1] * 20)
    gates = "--gate", "recall[*] > 0", "--gate", "precision[*] not worse"
    report("classify", "new.npz", "--baseline", "old.npz", *gates, "-o", "page.html", status=1)
    charts = Page("page.html").data["charts"]
    assert charts["by_class"]["measure"] == "Precision"
    assert charts["comparison_by_class"]["title"].startswith("Precision")
    worst = charts["comparison_by_class"]["rows"][0]
    assert (worst["text"], worst["remark"]) == ("-0.333", "fails a gate")
    assert worst["interval"][0] < -1 / 3 < worst["interval"][1] < 0


def test_slices_get_their_intervals_and_speed_leads_with_fps(folder):
    report(
        "detect", *STREET, "--slices", SAMPLES / "slices.csv", "--resamples", 100, "-o", "a.html"
    )
    assert all(row["interval"] for row in Page("a.html").data["charts"]["slices_light"]["rows"])
    report(*RUNS["speed"], "-o", "b.html")
    texts = Page("b.html").texts
    assert texts.index("FPS") < texts.index("p50 ms") < texts.index("Parameters")


@pytest.mark.parametrize(
    ("baseline", "sentence"),
    [
        ("old.npz", "Classes that got worse: cat (Recall -0.500), dog (Precision -0.333)."),
        ("old.json", "Classes that dropped, perhaps by chance: cat (Recall -0.500), dog (Prec"),
    ],
)
def test_the_headline_names_the_classes_that_regressed(folder, baseline, sentence):
    labels = np.repeat([0, 1, 2], 40)
    np.savez("old", preds=labels, labels=labels)
    np.savez("new", preds=np.repeat([0, 1, 2], [20, 60, 40]), labels=labels)
    names = "--names", "cat,dog,bird"
    report("classify", "old.npz", *names, "-o", "old.json")
    report(
        "classify", "new.npz", *names, "--baseline", baseline, "--resamples", 200, "-o", "a.html"
    )
    assert any(sentence in text for text in Page("a.html").texts)


def test_thresholds_are_rounded_and_the_backend_is_a_footnote(folder):
    arguments = "anomaly", SAMPLES / "plates", SAMPLES / "plates/maps", "--resize"
    threshold = report(*arguments, "-o", "old.json")["metrics"]["image_f1_max_threshold"]
    report(*arguments, "--baseline", "old.json", "-o", "page.html")
    page = Page("page.html")
    assert f"{threshold:g}" in page.texts
    assert repr(threshold) not in Path("page.html").read_text()
    top, footer = Path("page.html").read_text().split("<footer")
    assert ("Computed on" in top, "Computed on" in footer) == (False, True)
