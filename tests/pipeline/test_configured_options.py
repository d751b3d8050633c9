"""The ground truth and the options of a task, set in the configuration."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import evalkit
from commands import SAMPLES, refusal, report, write_json, write_text
from evalkit.options.commands import COMMANDS
from evalkit.pipeline.configuration import load_configuration
from evalkit.tasks.base import options_of, tasks_of

pytestmark = pytest.mark.usefixtures("folder")
TRUTH = SAMPLES / "coco.json"
DETS = SAMPLES / "dets.json"


def typed(*args):
    return report("detect", TRUTH, *args, "--config", "none")["metrics"]


def configure_detect(settings=""):
    shutil.copy(TRUTH, "gt.json")
    write_text("evalkit.toml", f'[detect]\ntruth = "gt.json"\n{settings}')


def test_configured_options_score_as_typed_ones_do_and_give_way_to_them():
    configure_detect("conf = {car = 0.7}\nconf-iou = 0.6\nimages = 'absent'\nresamples = 200")
    configured = report("detect", DETS)
    assert configured["metrics"] == typed(DETS, "--conf", "car=0.7", "--conf-iou", "0.6")
    assert configured["metrics"] != typed(DETS)
    assert "Set by evalkit.toml: truth, conf, conf_iou" in configured["display"]["notes"][-1]
    replaced = report("detect", DETS, "--conf", "0.1")["metrics"]
    assert replaced == typed(DETS, "--conf", "0.1", "--conf-iou", "0.6")


def test_paths_start_from_the_configuration(monkeypatch):
    np.save("labels.npy", [0, 0, 1, 1, 2])
    write_text("classes.txt", "ant\nbee\ncat\n")
    write_text("merge.txt", "2=1\n")
    settings = 'truth = "labels.npy"\nnames = "classes.txt"\nclass_map = ["both:merge.txt"]'
    write_text("evalkit.toml", f"[classify]\n{settings}")
    Path("below").mkdir()
    monkeypatch.chdir("below")
    np.save("preds.npy", [0, 1, 1, 1, 1])
    document = report("classify", "preds.npy")
    assert document["metrics"]["accuracy"] == 0.8
    assert document["classes"][0]["name"] == "ant"
    assert evalkit.classify("preds.npy", config="../evalkit.toml")["accuracy"] == 0.8


def test_which_argument_is_the_ground_truth():
    configure_detect()
    dets = json.loads(DETS.read_text())
    odd = write_json("odd.json", [row for row in dets if row["image_id"] % 2])
    even = write_json("even.json", [row for row in dets if not row["image_id"] % 2])
    assert report("detect", odd, even)["metrics"] == typed(DETS)
    assert report("detect", "gt.json", DETS)["metrics"] == typed(DETS)

    other = json.loads(TRUTH.read_text())
    del other["annotations"][::2]
    write_json("other.json", other)
    assert report("detect", "other.json", DETS)["counts"] != report("detect", DETS)["counts"]
    assert "may be a ground truth" in refusal("detect", "other.json", odd, even, "--models")
    assert "PREDS is missing" in refusal("detect", DETS, "--config", "none")


def test_accumulators_take_the_configured_options():
    write_text("c.toml", "[classify]\nthreshold = 0.9\nlabel_key = 'for files'")
    accumulator = evalkit.ClassificationAccumulator(config="c.toml")
    accumulator.update(np.array([0.1, 0.6, 0.95, 0.2]), np.array([0, 1, 1, 0]))
    assert accumulator.compute()["recall"] == 0.5


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("box_formt = 'xyxy'", "Did you mean 'box_format'"),
        ("box_format = 'xyxz'", "evalkit.toml, [detect]: --box-format is 'xyxz'"),
        ("normalized = 'false'", "takes True or False"),
        ("slices = 3", "Give a path"),
        ("output = ['r.html']", "Pass --output on the command line"),
        ("conf_iou = 7", "evalkit.toml sets conf_iou"),
        ("[speed]\nbatch_sizes = 1", "Did you mean 'batch_size'"),
    ],
)
def test_bad_options_are_refused(settings, said):
    configure_detect(settings)
    assert said in refusal("detect", DETS)


@pytest.mark.parametrize("command", COMMANDS)
def test_no_value_of_any_option_crashes(command):
    for keyword in options_of(tasks_of(command)):
        for value in ("[[1]]", "{a = []}", "2026-01-01", "[{a = 1}]", "nan", "[1, 'a']"):
            write_text("c.toml", f"[{command}]\n{keyword} = {value}")
            try:
                load_configuration(command, {"config": "c.toml"})
            except evalkit.InputError as error:
                assert "c.toml" in str(error)  # noqa: PT017
