"""Output files replace only evalkit's own, never pass for a later run's, and hold no folders."""

import os
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import evalkit
from commands import ROOT, SAMPLES, invoke, refusal, spawn, write_text
from evalkit.render.ownership import is_written_by_evalkit

pytestmark = pytest.mark.usefixtures("folder")
FIXTURES = ROOT / "tests" / "fixtures"
CLASSIFY = "classify", SAMPLES / "preds.pt", SAMPLES / "labels.pt"
OUTPUTS = [f"report.{ending}" for ending in ("json", "md", "xml", "html", "csv")]
WRITING = [word for name in OUTPUTS for word in ("-o", name)]
RUNS = [
    "classify preds.pt labels.pt --names classes.txt --baseline retrained.pt --resamples 100",
    "classify preds.pt retrained.pt --labels labels.pt --models --resamples 0",
    "classify preds.pt retrained.pt --labels labels.pt --runs",
    "detect coco.json dets.json --slices slices.csv --gate map>0",
    "segment maps/truth maps/predicted --baseline maps/predicted --resamples 100",
    "segment scans/truth scans/predicted --per-case",
    "anomaly plates plates/maps --resize",
    "diff preds.pt retrained.pt",
    "diff maps/truth maps/predicted",
    "data leaky/data.yaml",
    "speed model.py --iterations 2 --warmup 0",
]


@pytest.mark.parametrize("line", RUNS)
def test_a_run_knows_its_own_files_and_keeps_folders_out_of_them(line, folder):
    private = folder / "Secret Client" / "run 1"
    private.parent.mkdir()
    private.symlink_to(SAMPLES)
    command, *words = line.split()
    words = [private / word if (SAMPLES / word).exists() else word for word in words]
    errors = [] if "speed" in line or "--runs" in line else ["--errors-csv", "errors.csv"]
    result = invoke(command, *words, *WRITING, *errors, GITHUB_STEP_SUMMARY="summary")
    assert result.exit_code == 0, result.stderr
    for name in [*OUTPUTS, *errors[1:]]:
        assert is_written_by_evalkit(name), name
    for name in [*OUTPUTS, "summary"]:
        assert "Secret" not in Path(name).read_text(), name


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("release_?/outputs/*")), ids=str)
def test_the_files_of_earlier_releases_are_replaced(path):
    assert is_written_by_evalkit(str(path))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("dets.json", '[{"image_id": 1}]'),
        ("settings.json", '{"schema_version": 1, "task": "detect"}'),
        ("README.md", "## Object detection\n\nHow we train it.\n"),
        ("tests.xml", '<?xml version="1.0"?><testsuites name="pytest"/>'),
        ("index.html", "<!doctype html><title>Our use of evalkit</title>"),
        ("classes.csv", "id,name\n0,cat\n"),
    ],
)
def test_other_files_are_never_replaced(name, text):
    write_text(name, text)
    assert "evalkit did not write it" in refusal(*CLASSIFY, "-o", "new.md", "-o", name)
    with pytest.raises(evalkit.InputError, match="evalkit did not write it"):
        evalkit.classify([0, 1], [0, 1]).save("new.md", name)
    assert (Path(name).read_text(), Path("new.md").exists()) == (text, False)
    write_text(name, "")
    assert invoke(*CLASSIFY, "-o", name).exit_code == 0


@pytest.mark.parametrize("ending", ["png", "svg"])
def test_charts_replace_only_charts(ending):
    result = evalkit.classify([0, 1], [0, 1])
    result.save_plots("charts", ending)
    assert all(is_written_by_evalkit(str(path)) for path in Path("charts").iterdir())
    shutil.copy(ROOT / "docs" / "page.png", f"charts/confusion.{ending}")
    with pytest.raises(evalkit.InputError, match="evalkit did not write it"):
        result.save_plots("charts", ending)


def test_after_a_refusal_no_file_says_that_the_gates_passed():
    assert invoke(*CLASSIFY, "--gate", "accuracy > 0.5", *WRITING).exit_code == 0
    saved = Path("report.json").read_bytes()
    assert spawn("classify", "missing.pt", *WRITING).returncode == 2
    assert ElementTree.parse("report.xml").getroot().get("errors") == "1"
    assert Path("report.md").read_text().startswith("## The run was refused")
    assert Path("report.json").read_bytes() == saved
    assert all(map(is_written_by_evalkit, OUTPUTS))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a file name")
def test_a_report_that_holds_a_name_which_is_not_unicode_is_replaced():
    name = os.fsdecode(b"caf\xe9.csv")
    write_text(name, "label,pred\ncat,cat\ndog,cat\n")
    for _ in range(2):
        result = invoke("classify", name, *WRITING)
        assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize("flags", [("--to-coco", "-o"), ("--save-leaks", "--errors-csv")])
def test_two_outputs_cannot_share_a_file(flags):
    first, second = flags
    message = refusal("data", SAMPLES / "leaky/data.yaml", first, "x.json", second, "./x.json")
    assert "two outputs" in message
    assert list(Path().iterdir()) == []
