"""A gate finds its class or slice, however the file of names was saved."""

from pathlib import Path

import numpy as np
import pytest

from commands import (
    refusal,
    report,
    warnings,
    write_csv,
)
from missed_class import RUN

pytestmark = pytest.mark.usefixtures("missed_class")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("names.txt", "# the classes\ndog\n\ncat\n"),
        ("names.txt", "Class names:\r\ndog\r\ncat"),
        ("names.txt", "CLASS_NAME\ndog\ncat\n"),
        ("names.csv", "name\ndog\ncat\n"),
        ("names.csv", "0\ndog\ncat\n"),
        ("names.csv", "ID;Name\n1;cat\n0;dog\n"),
        ("names.csv", "Pets 2026,\n,\nid,name\n0,dog\n,\n1,cat\n"),
        ("names.csv", "sep=;\nid;name\n0;dog\n1;cat\n"),
        ("names.csv", ",class\n0,dog\n1,cat\n"),
    ],
)
def test_a_header_or_comment_shifts_no_name(name, text):
    Path(name).write_text(text)
    document = report(*RUN, "--names", name, "--gate", "recall[cat] >= 0.9", status=1)
    assert [row["name"] for row in document["classes"]] == ["dog", "cat"]


def test_a_first_line_that_may_be_a_header_is_refused():
    Path("names.txt").write_text("my defect classes\ndog\ncat\n")
    assert "my defect classes" in refusal(*RUN, "--names", "names.txt")


def test_spellings_of_a_slice_are_one_slice():
    light = ["day"] * 15 + ["Night", " NIGHT", "night ", "night", "night"]
    slices = write_csv("slices.csv", ["row", "light"], enumerate(light))
    gate = "accuracy >= 0.9 on light=night"
    document = report(*RUN, "--slices", slices, "--gate", gate, status=1)
    assert {part["value"]: part["support"] for part in document["slices"]} == {
        "day": 15,
        "night": 5,
    }
    assert "names_merged" in warnings(document)


def test_ignoring_the_background_of_a_label_map():
    truth = np.zeros((2, 8, 8), np.uint8)
    truth[:, :2] = 1
    np.save("truth.npy", truth)
    np.save("all.npy", np.ones_like(truth))
    document = report("segment", "truth.npy", "all.npy", "--ignore-index", "0")
    assert "hides all false positives" in warnings(document)["background_ignored"]
