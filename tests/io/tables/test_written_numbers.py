"""Thousands, totals and missing values, as spreadsheets and pandas write them."""

import pytest

from commands import refusal, report, warnings, write_csv

pytestmark = pytest.mark.usefixtures("folder")
HEADER = ["filename", "class", "xmin", "ymin", "xmax", "ymax"]


def detect(rows):
    preds = write_csv("preds.csv", [*HEADER, "score"], [["a.jpg", "c", 900, 1, 1234, 9, 0.9]])
    return "detect", write_csv("truth.csv", HEADER, rows), preds


@pytest.mark.parametrize("written", ["1,234", "1,234.0", "1.234,0", "1 234", "1'234"])
def test_separators_of_thousands(written):
    rows = [["a.jpg", "c", 900, 1, written, 9], ["a.jpg", "c", 1, 1, 20, 9]]
    assert report(*detect(rows))["metrics"]["tp"] == 1


def test_a_comma_that_could_be_either_is_refused():
    assert "'1,234'" in refusal(*detect([["a.jpg", "c", 1, 1, "1,234", 9]]))


def test_a_row_of_totals_below_repeating_file_names():
    rows = [["a.jpg", "c", x, 1, x + 334, 9] for x in (900, 0, 400)]
    document = report(*detect([*rows, ["Total", "", 1300, 3, 2302, 27]]))
    assert (document["metrics"]["tp"], document["metrics"]["fn"]) == (1, 2)
    assert "total" in warnings(document)["rows_left_out"]


def test_nan_among_class_names_is_blamed_itself():
    rows = [["cat", "cat"], ["dog", "cat"], ["nan", "dog"]]
    message = refusal("classify", write_csv("both.csv", ["label", "pred"], rows))
    assert "'nan' seems to mark a missing value" in message
