"""The HTML page, its gallery and the figures."""

import base64
import csv
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from commands import SAMPLES, invoke, refusal, report, warnings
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
    "classify": {"Confusion", "Precision and recall", "ROC", "Calibration", "Against the baseline"},
    "boxes": {
        "Confusion",
        "AP by class",
        "By object size",
        "Errors",
        "Calibration",
        "mAP by light",
    },
    "masks": {"Confusion", "Errors"},
    "maps": {"Confusion", "IoU by class"},
    "speed": {"Latency", "By layer"},
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(Path(path).read_text())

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
    titles = [image["alt"] for image in page.all("img")]
    assert all(any(title.startswith(start) for title in titles) for start in FIGURES[task])
    assert bool(page.all("figure")) == ("--images" in RUNS[task])
    assert not re.search("Calibration|mistakes|By layer", result.stdout)
    if chromium := shutil.which("chromium"):
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
            "--enable-logging=stderr",
        ]
        flags += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={folder / 'profile'}"]
        opened = subprocess.run(
            [chromium, *flags, "--dump-dom", (folder / "page.html").as_uri()],
            capture_output=True,
            text=True,
            timeout=120,
            check=True,
        )
        assert "</html>" in opened.stdout
        assert "CONSOLE" not in opened.stderr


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
    assert len(page.all("script")) == 1
    assert len(page.all("figure")) == 5
    assert set(NAMES) <= set(page.texts)
    assert all(result.stdout.count(name) > 5 for name in NAMES)
    assert not re.search(r"<script|\[bold|\$x", Path("page.md").read_text())
    with open("worst.csv") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)
    for name in ("pr", "confusion", "by_class"):
        texts = {
            e.text for e in ElementTree.parse(f"plots/{name}.svg").iter() if e.tag.endswith("text")
        }
        assert {"<script>alert(1)</scrip…", *NAMES[1:]} <= texts


def test_the_verdict_comes_first_and_a_saved_report_gives_the_same_page(folder):
    assert (
        invoke("detect", *STREET, "--gate", "map > 0.9", "-o", "a.html", "-o", "a.json").exit_code
        == 1
    )
    texts = Page("a.html").texts
    assert texts.index("Gates failed: 1 failed") < texts.index("mAP")
    invoke("report", "a.json", "-o", "b.html")
    assert Path("a.html").read_text() == Path("b.html").read_text()


def test_a_thousand_classes_stay_small_and_are_all_in_the_table(folder):
    rng = np.random.default_rng(0)
    labels = np.arange(3000) % 1000
    np.savez(
        "both.npz", logits=rng.normal(size=(3000, 1000)) + 3 * np.eye(1000)[labels], labels=labels
    )
    report("classify", "both.npz", "-o", "page.html")
    page = Page("page.html")
    assert len(page.all("tr")) > 1000
    assert os.path.getsize("page.html") < 1_500_000
    heat_map = base64.b64decode(page.all("img")[0]["src"].partition(",")[2])
    assert b"40 most confused of 1,000" in heat_map


def test_figures_are_png_by_default(folder):
    report("segment", *MAPS, "--plots", "new/plots")
    assert {Image.open(path).format for path in Path("new/plots").iterdir()} == {"PNG"}
    assert "no folder" in refusal("segment", *MAPS, "--plots", "new/plots/confusion.png")
    assert "--plots" in refusal("segment", *MAPS, "--plot-format", "svg")


def test_the_gallery_of_a_classifier_shows_its_most_confident_mistake_first(folder):
    Path("both.csv").write_text(
        "file,label,prob\na.png,0,0.6\nb.png,0,0.9\nc.png,1,0.8\nd.png,1,0.45\n"
    )
    (folder / "pictures").mkdir()
    for name in "abc":
        Image.new("I;16", (9, 9)).save(f"pictures/{name}.png")
    document = report("classify", "both.csv", "--images", "pictures", "-o", "page.html")
    assert [svg["aria-label"][0] for svg in Page("page.html").all("svg")] == ["b", "a"]
    assert "d.png" in warnings(document)["missing_pictures"]
    assert "-o report.html" in refusal("classify", "both.csv", "--images", "pictures")


def test_pictures_of_one_name_in_two_splits_are_refused(folder):
    for split in ("train", "val"):
        shutil.copytree(SAMPLES / "street", folder / "all" / split)
    assert "one split" in refusal("detect", *STREET, "--images", "all", "-o", "page.html")
