"""Suspect labels and missed objects: in the tables, in the CSV file and on the page."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import evalkit
from commands import SAMPLES, refusal, report, table, write_csv, write_text
from evalkit.analysis.crops import cropped
from evalkit.report.overlays import Overlay, OverlayPanel, OverlayShape
from scenes import one_image, save

pytestmark = pytest.mark.usefixtures("folder")


def box(column, row=0):
    return [30 * column, 30 * row, 20, 20]


def spoilt_scene():
    """A detector that is right, and labels with one error of each kind."""
    objects = [(1, box(0)), (2, box(1)), (2, box(2)), (1, [0, 60, 36, 36]), (2, box(2, 2))]
    detections = [(1, box(0), 0.8), (2, box(1), 0.8), (1, box(2), 0.97), (1, box(1, 1), 0.96)]
    detections += [(1, [8, 68, 20, 20], 0.95), (1, box(2, 1), 0.3)]
    return save(*one_image(objects, detections))


def csv_rows(name, *keys):
    with open("review.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["list"] == name]
    return [tuple(row[key] for key in keys) for row in rows]


def test_the_csv_has_each_suspect_and_each_missed_object_with_its_box():
    report("detect", *spoilt_scene(), "--errors-csv", "review.csv")
    assert csv_rows("label_suspects", "suspect", "x", "y", "truth_x", "truth_width") == [
        ("wrong class", "60.0", "0.0", "60.0", "20.0"),
        ("missing object", "30.0", "30.0", "", ""),
        ("loose box", "8.0", "68.0", "0.0", "36.0"),
    ]
    assert sorted(csv_rows("missed_objects", "x", "y", "width")) == [
        ("0.0", "60.0", "36.0"),
        ("60.0", "0.0", "20.0"),
        ("60.0", "60.0", "20.0"),
    ]


def test_only_the_csv_lifts_the_limit_on_rows():
    objects = [(1, [n % 40, n // 40, 1, 1]) for n in range(1100)]
    files = save(*one_image(objects, [(1, [0, 0, 1, 1], 0.9)]))
    assert len(table(report("detect", *files, "--errors"), "missed_objects")["rows"]) == 1000
    report("detect", *files, "--errors-csv", "review.csv")
    assert len(csv_rows("missed_objects")) == 1099


def test_a_fault_that_the_model_finds_everywhere_ranks_last():
    objects = [(1, box(0)), (2, box(1))]
    detections = [(1, box(0), 0.8), (2, box(1), 0.8), (2, box(2), 0.85)]
    detections += [(1, box(column, 2), 0.99) for column in range(3)]
    document = report("detect", *save(*one_image(objects, detections)), "--errors")
    scores = [row["score"] for row in table(document, "label_suspects")["rows"]]
    assert scores == [0.85, 0.99, 0.99, 0.99]


def pictures_to_review():
    section = Path("page.html").read_text().partition('<section id="labels-to-review"')[2]
    return re.findall(r'role="img" aria-label="([^"]*)"', section.partition("</section>")[0])


def test_the_page_shows_the_label_beside_the_answer_without_a_path_to_the_pictures():
    Path("images").mkdir()
    Image.new("RGB", (100, 100)).save("images/a.png")
    write_text("labels/a.txt", "0 0.2 0.2 0.2 0.2\n1 0.7 0.7 0.2 0.2")
    write_text("preds/a.txt", "0 0.2 0.2 0.2 0.2 0.8\n0 0.7 0.7 0.2 0.2 0.9")
    files = write_text("data.yaml", "val: images\nnames: [bolt, nut]"), "preds"
    report("detect", *files, "--gallery", "-o", "page.html")
    assert pictures_to_review() == [
        "Wrong class? a.png. Label: nut",
        "Wrong class? a.png. Model: bolt 0.90",
    ]
    assert "-o report.html" in refusal("detect", *files, "--gallery")
    assert "--images" in refusal("detect", *spoilt_scene(), "--gallery", "-o", "page.html")


def test_a_classifiers_suspects_are_shown_from_its_folders():
    rows = [(f"cat/{n}.png", 0.8, 0.2) for n in range(4)]
    rows += [(f"dog/{n}.png", 0.2, 0.8) for n in range(4)] + [("dog/4.png", 0.99, 0.01)]
    for file, _, _ in rows:
        Path("val", file).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (9, 9)).save(Path("val", file))
    preds = write_csv("preds.csv", ["file", "cat", "dog"], rows)
    report("classify", preds, "val", "--gallery", "-o", "page.html")
    assert pictures_to_review() == ["Wrong class? dog/4.png. Label: dog. Model: cat 0.99"]

    skipped = report("classify", preds, "val", "--skip-images", write_text("l.txt", "dog/4.png"))
    assert (skipped["counts"]["examples"], skipped["metrics"]["accuracy"]) == (8, 1)


def test_a_crop_keeps_its_box_on_the_object():
    pixels = np.zeros((400, 600, 3), np.uint8)
    pixels[20:60, 540:590] = 255
    shape = OverlayShape("bolt", "label", [270, 10, 25, 20])  # labelled at half the size
    crop, overlay = cropped(
        Image.fromarray(pixels), Overlay([OverlayPanel("", [shape])], (200, 300))
    )
    rows, columns = np.nonzero(crop[..., 0] > 127)
    seen = [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
    assert overlay.panels[0].shapes[0].box == pytest.approx(seen, abs=1.5)
    assert overlay.size == crop.shape[:2]


def test_an_anomaly_set_locates_its_pictures_too():
    plates = SAMPLES / "plates"
    found = evalkit.anomaly(plates, plates / "maps", resize=True, gallery=True)
    assert "missing_pictures" not in {warning["code"] for warning in found.warnings}
    found.save("page.html")
    assert '<section id="gallery"' in Path("page.html").read_text()
