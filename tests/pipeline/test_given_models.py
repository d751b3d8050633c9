"""A model in place of its predictions is answered with the commands to run, and is never run."""

import shlex
from pathlib import Path

import pytest
import torch
from predicted import (
    CLASSES,
    CLASSIFIER,
    DETECTOR,
    SQUEEZED,
    write_class_folders,
    write_model,
    write_scenes,
)

import evalkit
from commands import invoke, refusal, write_text

pytestmark = pytest.mark.usefixtures("fresh_imports")


@pytest.mark.parametrize(
    ("network", "arguments"),
    [(CLASSIFIER, "classify model.py val"), (DETECTOR, "detect data.yaml model.py")],
)
def test_the_advised_commands_work(network, arguments):
    write_class_folders()
    write_scenes()
    write_model(CLASSES, SQUEEZED, network, "open('ran', 'w').close()\n")
    commands = refusal(*arguments.split()).partition("Run: ")[2].split(" && ")
    assert not Path("ran").exists()
    assert [invoke(*shlex.split(command)[1:]).exit_code for command in commands] == [0, 0]


@pytest.mark.parametrize("model", ["model.onnx", "model.pt2", "saved", "owner/name", "a b.py:Net"])
def test_each_kind_of_model_is_known(model):
    for name in ("model.onnx", "model.pt2", "a b.py"):
        Path(name).write_bytes(b"\x08\x07\x12\xff")
    write_text("saved/config.json", "{}")
    write_text("saved/model.safetensors", "")
    line = f"evalkit predict {shlex.quote(model)} val -o preds.parquet"
    assert line in refusal("classify", model, write_class_folders(3))
    with pytest.raises(evalkit.InputError, match=line):
        evalkit.classify(model, "val")


def test_weights_need_their_network():
    write_scenes()
    torch.save(torch.nn.Sequential(torch.nn.Linear(2, 2)).state_dict(), "best.pt")
    message = refusal("segment", "truth", "best.pt")
    assert "evalkit predict MODEL.py --weights best.pt IMAGES -o preds && " in message


def test_a_mistyped_path_is_no_model():
    assert "predict " not in refusal("classify", "runs/preds.csv", write_class_folders(3))
