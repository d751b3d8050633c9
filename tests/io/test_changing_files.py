"""Files that are written again while a run uses them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from commands import refusal
from evalkit.pipeline import run
from evalkit.tasks.semantic.structures import Structures

pytestmark = pytest.mark.usefixtures("folder")


def before(monkeypatch, owner, name, action):
    original = getattr(owner, name)

    def patched(*args):
        action()
        return original(*args)

    monkeypatch.setattr(owner, name, patched)


def test_a_label_map_that_changes_between_two_passes(monkeypatch):
    labels = np.pad(np.ones((3, 3), np.uint8), 2)
    for side in ("truth", "preds"):
        Path(side).mkdir()
        Image.fromarray(labels).save(f"{side}/a.png")
    before(monkeypatch, Structures, "load", lambda: Image.fromarray(labels * 0).save("preds/a.png"))
    assert "preds/a.png: it changed" in refusal("segment", "truth", "preds", "--per-case")


def test_mapped_scores_that_change(monkeypatch):
    np.save("scores.npy", np.eye(3))
    np.save("labels.npy", np.arange(3))
    before(monkeypatch, run, "analyse", lambda: np.save("scores.npy", np.eye(4)))
    assert "scores.npy: it changed" in refusal("classify", "scores.npy", "labels.npy")
