"""Suspect labels and missed objects: in the tables, in the CSV file and on the page."""

import csv

import pytest

from commands import report, table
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
