"""What holds for every task: one reading of the ground truth, and pipes wherever files go."""

import os
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from commands import SAMPLES, report, write_json
from evalkit.io import tensors
from evalkit.tasks.detection.formats.coco import CocoFormat

pytestmark = pytest.mark.usefixtures("folder")


def test_a_predictions_baseline_does_not_read_the_ground_truth_again(monkeypatch):
    reads = Counter()

    def counting(function, name_of):
        return lambda *args: (reads.update([Path(name_of(args[0])).name]), function(*args))[1]

    monkeypatch.setattr(CocoFormat, "read", counting(CocoFormat.read, lambda self: self.path))
    monkeypatch.setattr(tensors, "load", counting(tensors.load, str))
    np.save("maps.npy", np.eye(4, dtype=int)[None])
    np.save("guessed.npy", np.eye(4, dtype=int)[None])
    for command, first, second, predictions in (
        ("segment", SAMPLES / "coco.json", SAMPLES / "dets.json", SAMPLES / "dets.json"),
        ("classify", SAMPLES / "preds.pt", SAMPLES / "labels.pt", SAMPLES / "preds.pt"),
        ("segment", "maps.npy", "guessed.npy", "guessed.npy"),
    ):
        assert report(
            command, first, second, "--baseline", predictions, "--gate", "tp[*] >= baseline"
        )["gates"][0]["passed"]
    truths = {name: reads[name] for name in ("coco.json", "labels.pt", "maps.npy")}
    assert (truths, reads["dets.json"]) == (dict.fromkeys(truths, 1), 2)


def piped(path):
    name = f"pipe{len(os.listdir())}"
    os.mkfifo(name)
    content = Path(path).read_bytes()
    threading.Thread(target=Path(name).write_bytes, args=[content], daemon=True).start()
    return name


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs named pipes")
@pytest.mark.parametrize(
    "line",
    [
        "classify preds.pt labels.pt --names classes.txt --baseline preds.pt --gate accuracy>0",
        "segment coco.json dets.json --slices slices.csv --baseline dets.json --gate map>0",
    ],
)
def test_pipes_give_what_files_do(line):
    words = [SAMPLES / word if "." in word else word for word in line.split()]
    words += ["--resamples", "100"]
    due = report(*words)
    found = report(*(piped(word) if isinstance(word, Path) else word for word in words))
    assert (found["classes"], len(found["slices"])) == (due["classes"], len(due["slices"]))
    saved = piped(write_json("saved.json", due))
    words[words.index("--baseline") + 1] = saved
    assert not report(*words)["comparison"]["paired"]
