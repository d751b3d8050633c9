"""Reports name files without their folders."""

from pathlib import Path

import pytest

from commands import ROOT, invoke, refusal, report, write_csv, write_text
from evalkit.report.display_names import FolderRemover

pytestmark = pytest.mark.usefixtures("folder")
FIXTURES = ROOT / "tests" / "fixtures"
OUTPUTS = [f"report.{ending}" for ending in ("json", "md", "xml", "html", "csv")]
WRITING = [word for name in OUTPUTS for word in ("-o", name)]


def test_warnings_and_gates_name_files_without_their_folders(folder):
    config = write_text("Secret Client/gates.toml", '[classify]\ngates = ["accuracy > 0.1"]')
    rows = [(f"s{n}", n % 2, n % 2) for n in range(9)]
    table = write_csv("Secret Client/val.csv", ["id", "label", "pred"], rows)
    slices = write_csv("Secret Client/slices.csv", ["id", "light"], [("s1", "day")])
    for prefix in ("", f"{folder}/"):
        paths = prefix + table, "--config", prefix + config, "--slices", prefix + slices
        document = report("classify", *paths)
        assert document["gates"][0]["source"] == "gates.toml"
        assert document["warnings"][0]["message"].startswith("slices.csv has no row")
    assert f"{folder}/Secret Client/none.csv" in refusal(
        "classify", f"{folder}/Secret Client/none.csv"
    )


def test_a_path_that_no_argument_gave_loses_its_folders_too(folder):
    labels = folder / "Secret Client" / "labels"
    labels.mkdir(parents=True)
    text = f"Left out {labels}/a b.txt ({labels}), of the class /m/01g317: TP / FP."
    expected = "Left out a b.txt (labels), of the class /m/01g317: TP / FP."
    assert FolderRemover([])(text) == expected


def test_a_report_that_was_stored_with_folders_is_shown_without_them():
    stored = FIXTURES / "release_2" / "compared.json"
    assert invoke("report", stored, *WRITING).exit_code == 0
    assert [name for name in OUTPUTS if "client" in Path(name).read_text()] == ["report.json"]
