"""A sound file of another kind is called what it is, not damaged."""

import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from commands import SAMPLES, refusal


def archive(path):
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("labels/a.txt", "0 0.5 0.5 0.1 0.1")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: Path(path).write_bytes(pickle.dumps(np.arange(3))), "a plain pickle"),
        (
            lambda path: torch.jit.trace(torch.nn.Linear(2, 2), torch.ones(2)).save(path),
            "this is a model",
        ),
        (archive, "a zip archive of other files"),
        (lambda path: Image.new("L", (4, 4)).save(path, "PNG"), "an image"),
    ],
)
def test_the_message_names_the_kind(write, cause, folder):
    write("file")
    assert cause in refusal("classify", "file", SAMPLES / "labels.pt")
    assert cause in refusal("detect", SAMPLES / "coco.json", "file")


def test_an_abbreviation_suggests_its_word():
    message = refusal(
        "classify", SAMPLES / "preds.pt", SAMPLES / "labels.pt", "--gate", "acc >= 0.9"
    )
    assert "Did you mean 'accuracy'?" in message
