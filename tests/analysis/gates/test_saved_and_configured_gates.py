"""No gate is lost between a saved report, the configuration and the verdict."""

from pathlib import Path

import pytest

from commands import (
    as_written,
    invoke,
    refusal,
    report,
    suspects,
    warnings,
    write_json,
)
from missed_class import DOUBTFUL, FAILING, PASSING, RUN
from scenes import loose_scenes, save

pytestmark = pytest.mark.usefixtures("missed_class")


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
