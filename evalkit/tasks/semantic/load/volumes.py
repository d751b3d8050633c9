"""Pairs of NIfTI files as label maps."""

from collections.abc import Callable

import numpy as np

from evalkit.compute.score_kinds import is_float, is_whole
from evalkit.errors import InputError
from evalkit.maps.stored import MapPair, PixelMap, StoredMap
from evalkit.tasks.semantic.load.alignment import aligned
from evalkit.tasks.semantic.load.arrays import TRUE_MAPS, one_map
from evalkit.tasks.semantic.load.channels import StoredPair
from evalkit.tasks.semantic.load.nifti import read_nifti
from evalkit.tasks.semantic.load.scores import PixelDecoding, PredictedValues, decide
from evalkit.tasks.semantic.options import SemanticOptions


def open_volumes(
    truth_files: list[StoredMap], pred_files: list[StoredMap], options: SemanticOptions
) -> tuple[Callable[[int], MapPair], PixelDecoding]:
    """A function that reads each pair of files, and how to decode the predictions that it gives."""
    if options.colors is not None:
        raise InputError("--colors does not apply to NIfTI files.", fix="Leave it out.")

    def read(number: int) -> MapPair:
        return _read_pair(truth_files[number], pred_files[number], options.spacing)

    first_truth, first_pred = read(0)
    size = first_truth.values.shape
    all_preds = (read(number)[1].values for number in range(len(pred_files)))
    values = PredictedValues.of(first_pred.values, size, all_preds, options.scores)
    decoding = decide(values, options.threshold, options.scores)
    return read, decoding._replace(volumes=len(size) == 3)


def _read_pair(truth_file: StoredMap, pred_file: StoredMap, spacing: tuple[float, ...]) -> MapPair:
    truth, prediction, is_volume = read_stored_volumes(truth_file, pred_file, spacing)
    labels = _compact(one_map(truth.values, TRUE_MAPS, truth.file, is_volume))
    return truth._replace(values=labels), prediction


def read_stored_volumes(
    truth_file: StoredMap, pred_file: StoredMap, spacing: tuple[float, ...]
) -> StoredPair:
    """The axes are reversed, which is their order in memory. `spacing` replaces the header's."""
    _check_has_header(truth_file, pred_file)
    _check_has_header(pred_file, truth_file)
    truth = read_nifti(truth_file.source())
    true = truth.values.T
    prediction = aligned(read_nifti(pred_file.source()), truth)
    predicted = prediction.values.T
    spacing = spacing or prediction.true_spacing
    is_volume = truth.values.shape[2] > 1
    if not is_volume and predicted.shape[-3] == 1:  # a single slice is an image
        true = true[..., 0, :, :]
        predicted = predicted[..., 0, :, :]
        spacing = spacing[:2]
    true_map = PixelMap(true, truth.path, spacing=spacing[::-1])
    return StoredPair(true_map, PixelMap(predicted, pred_file.file), is_volume)


def _check_has_header(stored: StoredMap, partner: StoredMap) -> None:
    if not stored.is_nifti:
        problem = f"it has no header, so its axes cannot be aligned with those of {partner.file}."
        raise InputError(problem, file=stored.file, fix="Save both as NIfTI, or both as arrays.")


def _compact(labels: np.ndarray) -> np.ndarray:
    """Labels are often stored as floats, which are slow to count."""
    fits = is_float(labels) and labels.min() >= 0 and labels.max() <= 255 and is_whole(labels)
    if fits:
        return labels.astype(np.uint8)
    return labels
