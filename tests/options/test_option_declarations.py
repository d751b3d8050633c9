"""The command line, the keywords and their help all follow from one declaration of each option."""

import inspect
import pydoc

import pytest
import typer

import evalkit
from commands import SAMPLES, invoke, refusal
from evalkit.cli.program import program

STREET = SAMPLES / "coco.json", SAMPLES / "dets.json"
MAPS = SAMPLES / "maps" / "truth", SAMPLES / "maps" / "predicted"


@pytest.mark.parametrize("name", ["classify", "detect", "segment", "speed"])
def test_every_option_of_a_command_is_a_keyword(name):
    command = typer.main.get_command(program()).commands[name]
    options = {p.name for p in command.params if p.param_type_name == "option"}
    of_output = {"output", "format", "plots", "plot_format", "errors_csv", "confusion", "full"}
    of_output |= {"update_baseline", "help_all"}
    keywords = set(inspect.signature(getattr(evalkit, name)).parameters)
    arguments = {"preds", "truth", "labels", "second", "model"}
    assert options - of_output - arguments == keywords - arguments - {
        "example_inputs",
        "all_suspects",
    }


def test_help_in_python_gives_each_keyword_its_meaning():
    text = pydoc.render_doc(evalkit.detect, renderer=pydoc.plaintext)
    assert "box_format: How the predicted boxes are written. One of xywh, xyxy, " in text
    assert "top_k" not in text
    assert "truth_box_format: How" in pydoc.render_doc(evalkit.BoxAccumulator)


@pytest.mark.parametrize(
    ("command", "own", "foreign"),
    [
        ("classify", "recall[*]", ["YOLO", "IoU", "latency", "--target-fp-per-image"]),
        ("detect", "YOLO", ["--top-k", "--colors", "latency"]),
        ("segment", "--colors", ["--keypoints", "--box-format"]),
        ("speed", "latency_p95_ms", ["recall", "predictions", "--backend", "--slices", "matrix"]),
        ("report", "--baseline", ["predictions", "--device", "--intervals"]),
    ],
)
def test_a_commands_help_shows_only_what_concerns_it(command, own, foreign):
    text = invoke(command, "--help-all", columns=300).stdout
    assert own in text
    assert [word for word in foreign if word in text] == []


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["detect", *STREET, "--sigmas", 1], "--sigmas does not apply to boxes"),
        (["detect", *STREET, "--keypoints", "--normalized"], "does not apply to --keypoints"),
        (["segment", *STREET, "--resize"], "--resize does not apply to masks"),
        (["segment", *MAPS, "--thresholds"], "It is for masks"),
        (["segment", *MAPS, "--pred-key", "x"], "It is for label maps in tensors"),
        (["detect", *STREET, "--beta", 2], "--beta has no effect without --thresholds"),
        (["detect", *STREET, "--box-format", "xywhh"], "Did you mean 'xywh'"),
        (["detect", *STREET, "--resamples", "1,000"], "not a whole number"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(arguments, said):
    assert said in refusal(*arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        ["report", "saved.json", "--device", "cpu"],
        ["speed", SAMPLES / "model.py", "--backend", "numpy"],
        ["anomaly", SAMPLES / "plates", SAMPLES / "plates/maps", "--calibration"],
    ],
)
def test_a_command_lacks_the_options_that_it_cannot_use(arguments):
    assert "No such option" in refusal(*arguments)


def test_resamples_need_something_to_resample():
    assert "nothing is resampled" in refusal("detect", *STREET, "--resamples", 200)
