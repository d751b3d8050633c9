"""Masks of pixels as run lengths."""

import numpy as np
from pycocotools import mask as codec

from evalkit.tasks.detection.data import dense_masks


def test_long_runs_are_encoded_as_pycocotools_does_and_without_it(monkeypatch):
    pixels = np.random.default_rng(0).random((9, 7)) < 0.5
    expected = codec.encode(np.asfortranarray(pixels, np.uint8))["counts"].decode()
    assert dense_masks.encoded_mask(pixels) == {"size": [9, 7], "counts": expected}
    monkeypatch.setattr(dense_masks, "LONG_RUN", pixels.size)
    for name in ("encode", "frPyObjects"):
        monkeypatch.setattr(codec, name, None)
    assert dense_masks.encoded_mask(pixels) == {"size": [9, 7], "counts": expected}
