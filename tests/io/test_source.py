"""Every file of a run is read in the encoding that the run names."""

from pathlib import Path

import pytest

from commands import refusal, report

pytestmark = pytest.mark.usefixtures("folder")


def write_western(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding="cp1252")


def test_folders_of_labels():
    write_western("labels/1.txt", "café 10 10 50 50\n")
    write_western("results/1.txt", "café 0.9 10 10 50 50\n")
    assert "--encoding cp1252" in refusal("detect", "labels", "results")
    document = report("detect", "labels", "results", "--encoding", "cp1252")
    assert [(row["name"], row["tp"]) for row in document["classes"]] == [("café", 1)]


def test_files_that_options_name():
    write_western("all.csv", "label,prediction\ncafé,café\nthé,maté\n")
    write_western("pairs.csv", "from,to\nmaté,thé\n")
    document = report("classify", "all.csv", "--class-map", "pairs.csv", "--encoding", "cp1252")
    assert document["metrics"]["accuracy"] == 1
