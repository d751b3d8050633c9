"""The labels of nnU-Net's dataset.json."""

import pytest

from commands import write_json
from evalkit.io.classes.names import read_names
from evalkit.io.source import Source


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    "labels",
    [
        {"organ": 1, "background": 0},
        {"organ": "1", "background": "0"},
        {"organ": [1], "background": 0},
        {"1": "organ", "0": "background"},
        ["background", "organ"],
    ],
)
def test_every_spelling_of_the_labels(labels):
    file = write_json("dataset.json", {"channel_names": {"0": "CT"}, "labels": labels})
    assert read_names(Source(file)) == {0: "background", 1: "organ"}
