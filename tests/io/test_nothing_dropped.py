"""No gate and no doubt is lost between the input, the configuration and the verdict."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from commands import (
    as_written,
    invoke,
    refusal,
    report,
    spawn,
    suspects,
    warnings,
    write_csv,
    write_json,
)
from scenes import loose_scenes, save

FAILING, PASSING = "recall[1] >= 0.9", "accuracy >= 0.5"
RUN = "classify", "run.npz"
DOUBTFUL = *RUN, "--ignore-index", "0"


@pytest.fixture(autouse=True)
def _a_model_that_misses_class_one(folder):
    (folder / ".git").mkdir()
    np.savez("run.npz", preds=[0] * 18 + [1] * 2, labels=[0] * 15 + [1] * 5)


def configure(text, name="evalkit.toml"):
    Path(name).write_text(text)
    return name


def gates_in(table, gate):
    return f'[{table}]\ngates = ["{gate}"]\n'


@pytest.mark.parametrize(
    "flags", [(), ("--warn", PASSING), ("--baseline", "failed.json"), ("--config", "none")]
)
def test_a_saved_failure_stays_one(flags):
    write_json("failed.json", report(*RUN, "--gate", FAILING, status=1))
    configure(gates_in("classify", PASSING))
    assert invoke("report", "failed.json", *flags).exit_code == 1


@pytest.mark.parametrize("flags", [("--gate", PASSING), ("--config", "other.toml")])
def test_named_gates_replace_saved_ones_and_say_so(flags):
    write_json("failed.json", report(*RUN, "--gate", FAILING, status=1))
    configure(gates_in("classify", PASSING), "other.toml")
    assert FAILING in warnings(report("report", "failed.json", *flags))["gates_set_aside"]


def test_a_saved_baseline_brings_its_suspected_mistakes():
    truth, detections = loose_scenes(0)
    old = write_json("old.json", report("detect", *save(truth, [])))
    command = "detect", *save(truth, detections), "--baseline", old, "--gate", "map >= baseline"
    assert as_written(*command)["verdict"]["suspected_mistakes"] == ["no_detections"]
    assert "In the baseline" in refusal(*command, "--strict")


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("pyproject.toml", "evalkit.classify"),
        ("pyproject.toml", "tools.evalkit.classify"),
        ("pyproject.toml", "tool.EvalKit.classify"),
        ("pyproject.toml", "tool.evalkt.clasify"),
        (".evalkit.toml", "classify"),
    ],
)
def test_misplaced_gates(name, table):
    configure(gates_in(table, FAILING), name)
    assert name in refusal(*RUN)
    assert suspects(report(*RUN, "--allow", "gates_not_run")) == {"gates_not_run"}
    assert report(*RUN, "--config", "none")["gates"] == []


def test_another_tools_gates_are_not_evalkits():
    configure('[tool.circuit.classify]\ngates = ["and", "xor"]\nwarn = true', "pyproject.toml")
    assert not suspects(report(*RUN))


def test_a_file_that_sets_only_the_device_hides_no_gates(folder, monkeypatch):
    configure(gates_in("classify", FAILING))
    (folder / "inner").mkdir()
    monkeypatch.chdir("inner")
    configure('device = "cpu"')
    assert report("classify", "../run.npz", status=1)["gates"][0]["source"] == "evalkit.toml"


def test_gates_hidden_by_a_nearer_file(folder, monkeypatch):
    configure(gates_in("classify", FAILING))
    (folder / "inner").mkdir()
    monkeypatch.chdir("inner")
    configure(gates_in("detect", "map > 0"))
    assert "--config ../evalkit.toml" in refusal("classify", "../run.npz")
    configure(gates_in("classify", PASSING))
    assert not suspects(report("classify", "../run.npz"))
    assert "Gates from evalkit.toml" in invoke("classify", "../run.npz").stdout


@pytest.mark.parametrize("table", ["", "[classify]\n"])
def test_strict_and_allow_in_the_configuration(table):
    configure(f"{table}strict = true")
    assert "background_ignored" in refusal(*DOUBTFUL)
    configure(f'{table}strict = true\nallow = ["background_ignored"]')
    assert suspects(report(*DOUBTFUL)) == {"background_ignored"}
    configure(f'{table}strict = "false"')
    assert "Write strict = true" in refusal(*RUN)


def test_an_unknown_code():
    document = report(*RUN, "--strict", "--allow", "detections_cap")
    assert "detection_cap" in warnings(document)["unknown_code"]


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


def test_a_pass_beside_a_suspected_mistake_says_so_in_every_format():
    files = [f"report.{suffix}" for suffix in ("json", "md", "html", "xml")]
    outputs = [flag for name in files for flag in ("-o", name)]
    result = invoke(*DOUBTFUL, "--gate", "recall[1] > 0", *outputs, GITHUB_ACTIONS="true")
    assert result.exit_code == 0
    for text in (result.stdout, result.stderr, *(Path(name).read_text() for name in files)):
        assert "1 of 1 gate passed, but beside 1 suspected mistake" in " ".join(text.split())


@pytest.mark.parametrize("mistake", [("missing.npz",), ("run.npz", "--no-such-option")])
def test_an_error_names_the_outputs_of_an_earlier_run(mistake):
    write_json("old.json", report(*RUN))
    result = spawn("classify", *mistake, "-o", "old.json", "-o", "new.md")
    assert result.returncode == 2
    assert "old.json is from an earlier run" in result.stderr
    assert "new.md" not in result.stderr


@pytest.mark.parametrize("form", ["table", "markdown", "json"])
@pytest.mark.parametrize("name", ["::error::x", " ::stop-commands::x", "a ##[error]x"])
def test_a_class_name_is_no_command_to_the_ci_system(form, name):
    names = write_json("names.json", ["fine", name])
    result = invoke(*RUN, "--names", names, "--gate", "recall[*] > 0.9", "--format", form)
    assert result.exit_code == 1
    assert not re.search(r"^\s*::|##\[", result.stdout + result.stderr, re.MULTILINE)
    if form == "json":
        assert json.loads(result.stdout)["classes"][1]["name"] == name.strip()


def test_junit_without_gates_has_one_passing_case():
    assert invoke(*RUN, "-o", "report.xml").exit_code == 0
    root = ElementTree.parse("report.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "skipped")] == ["1", "0", "0"]


def test_failed_and_undecided_classes_are_counted_apart_worst_first():
    labels = np.repeat([0, 1, 2, 3], [2, 40, 40, 40])
    preds = labels.copy()
    preds[0], preds[2:17], preds[42:72] = 3, 3, 3
    np.savez("old.npz", preds=labels, labels=labels)
    np.savez("new.npz", preds=preds, labels=labels)
    result = invoke("classify", "new.npz", "--baseline", "old.npz", "--gate", "recall[*] not worse")
    verdict = result.stdout[
        result.stdout.index("of 4 classes and their mean: 3 failed, 1 undecided") :
    ]
    assert re.findall(r"recall\[(\d)\]", verdict) == ["2", "1", "0"]
