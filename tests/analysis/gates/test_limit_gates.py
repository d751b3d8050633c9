"""The gate language, gates with a limit, and what a failing gate does to a run."""

import csv
import json
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from commands import SAMPLES, invoke, refusal, report, spawn
from evalkit.analysis.gates.grammar import parse
from evalkit.errors import InputError

pytestmark = pytest.mark.usefixtures("folder")
DETECT = "detect", SAMPLES / "coco.json", SAMPLES / "dets.json"
MAPS = "segment", SAMPLES / "maps" / "truth", SAMPLES / "maps" / "predicted"


@pytest.fixture
def classify():
    """Accuracy 0.93; crack is found in 3 of 10; nothing is a dent."""
    np.save("l.npy", [0] * 90 + [1] * 10)
    np.save("p.npy", [0] * 97 + [1] * 3)
    return "classify", "p.npy", "l.npy", "--names", "ok,crack [a],dent"


@pytest.mark.parametrize(
    ("gate", "status"),
    [
        ("accuracy >= 0.93", 0),
        ("accuracy>=93%", 0),
        ("accuracy > .93", 1),
        ("accuracy >= 0.9300000001", 1),
        ("recall[crack [a]] >= 0.9", 1),
        ("recall['crack [a]'] <= 3e-1", 0),
        ("fn[1] == 7", 0),
        ("fp[*] <= 7", 0),
        ("fp[*] <= 6", 1),
        ("recall[dent] >= 0.1", 1),
        ("auroc >= 0.1", 1),
        ("auroc <= 0.9", 1),
        ("auroc.lower > 0", 1),
        ("recall[1].upper >= 0.6", 0),
        ("recall[1].lower >= 0.1", 1),
    ],
)
def test_exit_status(classify, gate, status):
    (verdict,) = report(*classify, "--gate", gate, status=status)["gates"]
    assert verdict["passed"] == (status == 0)


@pytest.mark.parametrize(
    ("gate", "said"),
    [
        ("acuracy >= 0.9", "Did you mean 'accuracy'"),
        ("recall >= 0.9", "recall[*] or macro_recall"),
        ("recal[ok] >= 0.9", "Did you mean 'recall'"),
        ("recall[dnet] >= 0.9", "Did you mean 'dent'"),
        ("accuracy", "in quotes"),
        ("accuracy => 0.9", "expected >="),
        ("accuracy >= 0,9", "expected the end"),
        ("accuracy >= nan", "expected a number"),
        ("accuracy >= __import__('os')", "expected a number"),
        ("accuracy.low >= 0.9", "'lower', 'upper', 'min' or 'max'"),
        ("accuracy >= baseline - 5%", "baseline * 0.95"),
        ("accuracy >= baseline - 5 %", "baseline * 0.95"),
        ("accuracy >= baseline", "--baseline"),
        ("accuracy not worse", "--baseline"),
    ],
)
def test_bad_gates(classify, gate, said):
    assert said in refusal(*classify, "--gate", gate)


def test_a_misspelt_metric_is_refused_before_any_file_is_read():
    assert "Did you mean 'map'" in refusal("detect", "no.json", "no.json", "--gate", "mAP >= 0.3")
    assert "'fps'" in refusal("speed", "no.py", "--gate", "fsp >= 30")
    assert "no intervals" in refusal("speed", "no.py", "--gate", "fps.lower >= 30")


def test_a_report_without_calibration_says_how_to_get_it():
    invoke(*DETECT, "-o", "saved.json")
    assert "--calibration" in refusal("report", "saved.json", "--gate", "ece <= 0.1")


def test_limits_are_exact_decimals():
    gate = parse("latency_p95_ms <= baseline * 1.05")
    assert (gate.factor, gate.offset) == (Fraction(21, 20), 0)
    assert parse("map>=baseline-0.01").offset == Fraction(-1, 100)


TOKENS = [
    "map",
    "[",
    "]",
    "*",
    ".",
    "lower",
    ">=",
    "<",
    "baseline",
    "-",
    "1",
    "e",
    "%",
    " ",
    "not worse",
    "٣",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(TOKENS), max_size=8))
def test_the_parser_accepts_or_explains(tokens):
    try:
        assert parse("".join(tokens)).operator in (">=", "<", "not worse")
    except InputError as error:
        assert "expected" in str(error)  # noqa: PT017


def test_every_command_is_gated():
    assert spawn(*DETECT, "--gate", "ap[sign] >= 0.5").returncode == 1
    assert invoke(*MAPS, "--gate", "iou[*] >= 0.5").exit_code == 1
    assert invoke(*MAPS, "--gate", "miou >= 0.5", "--gate", "miou.lower < 0.75").exit_code == 0
    assert (
        invoke(
            "speed", SAMPLES / "model.py", "--iterations", "2", "--gate", "params <= 1e4"
        ).exit_code
        == 1
    )


def test_a_failed_gate_still_writes_every_report(classify, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary")
    gates = "--gate", "accuracy >= 90%", "--gate", "recall[*] >= 0.9", "--warn", "mcc > 0.9"
    files = [flag for suffix in ("json", "md", "xml", "csv") for flag in ("-o", f"r.{suffix}")]
    result = invoke(*classify[:-1], "ok,=1+1<script>\n::x", *gates, *files)
    assert result.exit_code == 1
    assert "1 of 3 gates failed, 1 warned" in result.stdout
    annotation = next(line for line in result.stderr.splitlines() if line.startswith("::error"))
    assert annotation.startswith("::error title=evalkit recall[*] >= 0.9::")
    assert r"recall[=1+1<script>\n::x] is 0.3" in annotation
    assert [v["status"] for v in json.loads(Path("r.json").read_text())["gates"]] == [
        "pass",
        "fail",
        "fail",
    ]

    markdown = Path("r.md").read_text()
    assert Path("summary").read_text() == markdown + "\n"
    assert markdown.startswith("## 1 of 3 gates failed")
    assert markdown.index("**FAIL**") < markdown.index("**PASS**") < markdown.index("| Class ")
    assert "<script>" not in markdown
    suites = ElementTree.parse("r.xml").getroot()
    assert [suites.get(key) for key in ("tests", "failures", "skipped")] == ["4", "1", "1"]
    assert "=1+1<script>" in suites.find(".//failure").get("message")
    with open("r.csv", newline="") as file:
        row = list(csv.DictReader(file))[1]
    assert (row["name"][:5], row["recall"], row["auroc"]) == ("'=1+1", "0.3", "")


def test_markdown_fits_a_pull_request_comment():
    np.save("l.npy", np.arange(3000))
    np.save("p.npy", np.arange(3000))
    text = invoke(
        "classify", "p.npy", "l.npy", "--gate", "f1[*] > 1", "--full", "--format", "markdown"
    ).stdout
    assert len(text.encode()) <= 65_536
    assert text.startswith("## 1 of 1 gate failed")
    assert "Cut here" in text
