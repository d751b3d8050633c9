"""A pair of NIfTI files as label maps."""

import numpy as np

from evalkit.compute.score_kinds import is_float, is_whole
from evalkit.errors import InputError
from evalkit.io.images.pairing import NIFTI
from evalkit.tasks.semantic.data import LabelMap
from evalkit.tasks.semantic.load.arrays import one_image
from evalkit.tasks.semantic.load.nifti import aligned, read_nifti


def read_nifti_pair(
    truth_path: str, path: str, spacing: tuple[float, ...]
) -> tuple[LabelMap, LabelMap]:
    """With the axes reversed, which is the order in memory. `spacing` replaces the header's."""
    for own, other in ((truth_path, path), (path, truth_path)):
        if not own.lower().endswith(NIFTI):
            problem = f"it has no header, so its axes cannot be aligned with those of {other}."
            raise InputError(problem, file=own, fix="Save both as NIfTI, or both as arrays.")
    truth = read_nifti(truth_path)
    predicted = aligned(read_nifti(path), truth, path, truth_path).T
    true, spacing = truth.values.T, spacing or truth.spacing
    is_volume = truth.values.shape[2] > 1
    if not is_volume and predicted.shape[-3] == 1:  # a single slice is an image
        true, predicted, spacing = true[..., 0, :, :], predicted[..., 0, :, :], spacing[:2]
    return (
        LabelMap(
            _compact(one_image(true, truth_path, True, is_volume)), truth_path, "", spacing[::-1]
        ),
        LabelMap(predicted, path),
    )


def _compact(labels: np.ndarray) -> np.ndarray:
    """Labels are often stored as floats, which are slow to count."""
    fits = is_float(labels) and labels.min() >= 0 and labels.max() <= 255 and is_whole(labels)
    return labels.astype(np.uint8) if fits else labels
