"""`evalkit init`."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import yaml

from commands import SAMPLES, invoke, refusal, report, write_csv, write_json, write_text

pytestmark = pytest.mark.usefixtures("folder")


def init(*args):
    """Set up a gate, and return the words of the command that it advises for CI."""
    result = invoke("init", *args, columns=30)
    assert result.exit_code == 0, result.stderr
    return shlex.split(re.search(r"In CI, run:\s+evalkit (.*)", result.stdout)[1])


def settings(table, path="evalkit.toml"):
    return tomllib.loads(Path(path).read_text())[table]


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def save_classifier(name="p.npy", right=87):
    labels = np.arange(100) % 2
    np.save("l.npy", labels)
    np.save(name, np.where(np.arange(100) < right, labels, 1 - labels))


def test_the_model_passes_its_new_gates_and_a_worse_one_fails():
    save_classifier()
    command = init("classify", "p.npy", "l.npy", "--names", 'say "a",b', "--gate", "mcc > 0.5")
    assert command == ["classify", "p.npy"]
    assert settings("classify")["gates"][:3] == [
        "mcc > 0.5",
        "accuracy >= 0.85",
        "accuracy >= baseline - 0.01",
    ]
    document = report(*command)
    assert {gate["status"] for gate in document["gates"]} == {"pass"}
    assert document["classes"][0]["name"] == 'say "a"'
    save_classifier(right=85)
    assert invoke(*command).exit_code == 1


@pytest.mark.parametrize(
    "first_run",
    [
        "detect data/coco.json data/dets.json --conf car=0.4 --conf 0.3 --conf-iou 0.6",
        "segment data/maps/truth data/maps/predicted --names data/maps/classes.txt",
        "anomaly data/plates/ground_truth data/plates/maps --resize",
    ],
)
def test_the_configuration_repeats_the_first_run_from_another_folder(first_run):
    Path("data").symlink_to(SAMPLES)
    command = init(*first_run.split(), "--config", "ci/gate.toml")
    configured = report(*command)
    assert configured["metrics"] == report(*first_run.split())["metrics"]
    assert len(configured["gates"]) >= 3


def test_nothing_is_overwritten_or_hidden():
    save_classifier()
    command = "init", "classify", "p.npy", "l.npy", "--ci", "github"
    for path in ("evalkit.toml", "baselines/classify.json", ".github/workflows/evalkit.yml"):
        write_text(path, "")
        before = files()
        assert f"{path}: it exists" in refusal(*command)
        assert files() == before
        Path(path).unlink()
    write_text("pyproject.toml", "[tool.evalkit.detect]\ngates = ['map > 0.1']")
    assert "would hide" in refusal(*command)


def test_a_model_that_fails_or_finds_nothing_sets_nothing_up():
    save_classifier()
    shutil.copy(SAMPLES / "coco.json", "gt.json")
    write_json("none.json", [])
    before = files()
    assert invoke("init", "classify", "p.npy", "l.npy", "--gate", "accuracy > 0.9").exit_code == 1
    assert "gives no gate a floor" in refusal("init", "detect", "gt.json", "none.json")
    assert files() == before


def test_a_class_that_is_never_found_gets_no_floor():
    np.save("l.npy", [0] * 50 + [1] * 45 + [2] * 5)
    np.save("p.npy", [0] * 50 + [1] * 50)
    command = init("classify", "p.npy", "l.npy")
    assert not any("[*]" in gate for gate in settings("classify")["gates"])
    assert invoke(*command).exit_code == 0


def test_the_jobs_run_the_command_in_its_folder(monkeypatch):
    write_text(".git/HEAD", "")
    pipeline = write_text(".gitlab-ci.yml", "stages: [test]")
    for system in ("github", "gitlab"):
        Path(system).mkdir()
        with monkeypatch.context() as patch:
            patch.chdir(system)
            save_classifier("run: #1.npy")
            init("--ci", system, "classify", "run: #1.npy", "l.npy")
    github = yaml.safe_load(Path(".github/workflows/evalkit.yml").read_text())
    gitlab = yaml.safe_load(Path("evalkit.gitlab-ci.yml").read_text())
    scripts = {
        "github": github["jobs"]["evalkit"]["steps"][-2]["run"],
        "gitlab": gitlab["evalkit"]["script"][-1],
    }
    for system, script in scripts.items():
        assert shlex.split(script)[:6] == ["cd", system, "&&", "evalkit", "classify", "run: #1.npy"]
    assert Path(pipeline).read_text() == "stages: [test]"


def test_a_named_class_without_truth_does_not_cost_the_gate_on_the_others():
    def predictions(found):
        rows = [("ok", "ok")] * 980 + [("crack", "crack")] * found
        rows += [("crack", "ok")] * (20 - found)
        return write_csv("val.csv", ["label", "pred"], rows)

    init("classify", predictions(found=20), "--names", "ok,crack,dent")
    assert invoke("classify", predictions(found=20)).exit_code == 0
    assert invoke("classify", predictions(found=12)).exit_code == 1
