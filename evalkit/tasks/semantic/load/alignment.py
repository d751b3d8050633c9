"""Turning a predicted NIfTI volume so that its voxels are those of the ground truth.

A header can place its voxels in two ways, by its sform and by its qform. nibabel prefers the first,
and ITK often the second, so a prediction may have been saved with either of the truth's. Writers
that copy an affine also tend to drop its unit.
"""

import itertools
from typing import NamedTuple

import numpy as np
from nibabel import orientations

from evalkit.errors import InputError
from evalkit.tasks.semantic.load.nifti import NiftiVolume, are_same_spacing, spacing_of

MOST_SHIFT = 0.1  # voxels, by which rounding may move a corner of a volume
NO_TURN = np.array([[0, 1], [1, 1], [2, 1]])  # as nibabel writes an orientation


class AlignedVolume(NamedTuple):
    """A prediction with the truth's order and direction of axes."""

    values: np.ndarray
    true_spacing: tuple[float, ...]  # in millimetres


class _Placement(NamedTuple):
    """How the two volumes lie in space, by one reading of their headers."""

    true_form: str
    true_unit: float
    turn: np.ndarray  # of the prediction
    spacing: np.ndarray  # of the turned prediction
    true_spacing: np.ndarray
    shift: float  # the farthest that two corners are apart, in millimetres
    fits: bool


def aligned(prediction: NiftiVolume, truth: NiftiVolume) -> AlignedVolume:
    """Turn the prediction to match the truth. Any other difference of the headers is refused."""
    placements = _placements(prediction, truth)
    fitting = [placement for placement in placements if placement.fits]
    if not fitting:
        raise _misfit_error(placements[0], prediction, truth)
    chosen = _choose(fitting, prediction, truth)
    values = orientations.apply_orientation(prediction.values, chosen.turn)
    return AlignedVolume(values, tuple((truth.spacing * chosen.true_unit).tolist()))


def _placements(prediction: NiftiVolume, truth: NiftiVolume) -> list[_Placement]:
    """Every reading of the headers, the usual one first."""
    placements = []
    readings = itertools.product(_units(prediction, truth), truth.affines, prediction.affines)
    for (unit, true_unit), true_form, form in readings:
        affine = _in_millimetres(prediction.affines[form], unit)
        try:
            placements.append(_place(prediction, affine, truth, true_form, true_unit))
        except (np.linalg.LinAlgError, orientations.OrientationError):
            continue
    if not placements:
        problem = f"its header, or that of {truth.path}, gives no orientation."
        raise InputError(problem, file=prediction.path, fix="Save both with the scan's affine.")
    return placements


def _units(prediction: NiftiVolume, truth: NiftiVolume) -> list[tuple[float, float]]:
    """The prediction's and the truth's unit. An unknown one is the other's, or else millimetres."""
    shared = truth.unit or prediction.unit or 1.0
    units = [(prediction.unit or default, truth.unit or default) for default in (shared, 1.0)]
    return list(dict.fromkeys(units))


def _place(
    prediction: NiftiVolume,
    affine: np.ndarray,
    truth: NiftiVolume,
    true_form: str,
    true_unit: float,
) -> _Placement:
    true_affine = _in_millimetres(truth.affines[true_form], true_unit)
    turn = orientations.io_orientation(np.linalg.inv(true_affine) @ affine)
    size = orientations.apply_orientation(prediction.values, turn).shape[:3]
    turned_affine = affine @ orientations.inv_ornt_aff(turn, prediction.values.shape[:3])
    true_size = truth.values.shape[:3]
    offsets = _corners(turned_affine, size) - _corners(true_affine, true_size)
    shift = np.linalg.norm(offsets, axis=1).max()
    spacing = spacing_of(turned_affine)
    true_spacing = spacing_of(true_affine)
    # Resampling keeps the extent only to within a voxel.
    is_resampled = size != true_size and shift <= np.linalg.norm(np.maximum(spacing, true_spacing))
    fits = bool(is_resampled or shift <= MOST_SHIFT * true_spacing.min())
    return _Placement(true_form, true_unit, turn, spacing, true_spacing, shift, fits)


def _choose(fitting: list[_Placement], prediction: NiftiVolume, truth: NiftiVolume) -> _Placement:
    """Where the forms disagree, a prediction that has one of the truth's was made on its voxels."""
    if all(np.array_equal(placement.turn, fitting[0].turn) for placement in fitting):
        return fitting[0]
    # A writer that leaves the qform out is nibabel, which would not have copied the truth's.
    for placement in fitting:
        may_be_copy = placement.true_form == "sform" or "qform" in prediction.affines
        if may_be_copy and np.array_equal(placement.turn, NO_TURN):
            return placement
    raise InputError(
        f"the qform and the sform disagree in its header or in that of {truth.path}, so its voxels "
        "could be matched in two orientations.",
        file=prediction.path,
        fix="Save it on the truth's grid with the truth's header, or make the two forms equal.",
    )


def _misfit_error(placement: _Placement, prediction: NiftiVolume, truth: NiftiVolume) -> InputError:
    size = prediction.values.shape[:3]
    true_size = truth.values.shape[:3]
    is_unturned = np.array_equal(placement.turn[:, 0], NO_TURN[:, 0])
    if is_unturned and size != true_size and sorted(size) == sorted(true_size):
        return InputError(
            f"its shape is {size}, and that of {truth.path} is {true_size}. Its axes seem to be in "
            "another order, which its header does not say.",
            file=prediction.path,
            fix="Transpose it to the truth's shape, and save it with the truth's affine. "
            "SimpleITK's arrays, for one, are (z, y, x).",
        )
    if are_same_spacing(placement.spacing, placement.true_spacing):
        detail = f"its corners are up to {placement.shift:.3g} mm from those of {truth.path}"
    else:
        detail = (
            f"its spacing is {_describe(placement.spacing)} mm, and that of {truth.path} is "
            f"{_describe(placement.true_spacing)} mm"
        )
    return InputError(
        f"its header places it differently from the ground truth: {detail}.",
        file=prediction.path,
        fix="If it was predicted on the truth's grid, save it with the truth's affine. If not, "
        "resample it to that grid.",
    )


def _in_millimetres(affine: np.ndarray, unit: float) -> np.ndarray:
    return np.diag([unit, unit, unit, 1]) @ affine


def _describe(spacing: np.ndarray) -> str:
    return " x ".join(f"{step:.4g}" for step in spacing)


def _corners(affine: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """The eight outer corners of a volume, in millimetres."""
    edges = [(-0.5, length - 0.5) for length in size]
    corners = np.array(list(itertools.product(*edges)))
    return corners @ affine[:3, :3].T + affine[:3, 3]
