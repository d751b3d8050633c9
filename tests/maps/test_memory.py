"""A map's memory is freed once it has been read. The command seldom collects cycles."""

import gc
import tracemalloc
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image

import evalkit

pytestmark = pytest.mark.usefixtures("folder")

MAPS = 8
WRITERS = {
    "png": lambda path, labels: Image.fromarray(labels).save(path),
    "bmp": lambda path, labels: Image.fromarray(labels).save(path),
    "tif": tifffile.imwrite,
    "tiff": lambda path, labels: tifffile.imwrite(
        path, labels.astype(np.int32).reshape(8, 256, -1)
    ),
    "npy": np.save,
    "npz": np.savez,
    "pt": lambda path, labels: torch.save(torch.from_numpy(labels), path),
    "nii": lambda path, labels: nibabel.Nifti1Image(
        labels.reshape(256, -1, 8), np.eye(4)
    ).to_filename(path),
}


def bytes_left_behind(work):
    work()  # for its imports and caches
    gc.disable()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.mark.parametrize("suffix", WRITERS)
def test_no_map_stays_in_a_cycle(suffix):
    labels = np.random.default_rng(0).integers(0, 3, (1024, 1024), np.uint8)
    for side in ("truth", "predicted"):
        Path(side).mkdir()
        for n in range(MAPS):
            WRITERS[suffix](f"{side}/{n}.{suffix}", labels)
    left = bytes_left_behind(lambda: evalkit.segment("truth", "predicted", device="cpu"))
    assert left < labels.nbytes
