"""NIfTI volumes, and their alignment by the headers."""

import itertools
import math
from typing import NamedTuple

import nibabel
import numpy as np
from nibabel import orientations

from evalkit.errors import InputError
from evalkit.io.files import MOST_BYTES, reading

MILLIMETRES = {"meter": 1000.0, "micron": 0.001}  # in each of the header's other units
MOST_SHIFT = 0.1  # voxels, by which rounding may move a corner of a volume
MOST_STEP = 0.25
SAME_SPACING = 1e-3  # relative


class Volume(NamedTuple):
    values: np.ndarray  # (x, y, z), and then perhaps the classes
    affine: np.ndarray  # from voxels to millimetres
    spacing: tuple[float, ...]  # NaN if the header contradicts itself


def read_nifti(path: str) -> Volume:
    with reading(path):
        try:
            image = nibabel.load(path)
            assert isinstance(image, nibabel.Nifti1Image)
            if math.prod(image.shape) * image.get_data_dtype().itemsize > MOST_BYTES:
                raise ValueError(f"it holds over {MOST_BYTES >> 30} GiB, which is the limit")
            values, unit = np.asarray(image.dataobj), image.header.get_xyzt_units()[0]
        except Exception as error:  # nibabel's and gzip's parsers fail in many ways
            problem = f"it cannot be read as NIfTI: {str(error).splitlines()[0].rstrip('.')}."
            raise InputError(problem, file=path, fix="Save it again, as .nii or .nii.gz.") from None
    # nibabel stores floats in an integer type by scaling them, so that 1 comes back as 1.004.
    step = abs(getattr(image.dataobj, "slope", 1))
    if step < MOST_STEP and image.get_data_dtype().kind in "iu" and values.size:
        whole = values.round()
        values = whole if abs(values - whole).max() <= step else values
    sizes = (*values.shape, 1, 1)[:3]
    channels = math.prod(values.shape[3:])
    if values.dtype.kind not in "iuf" or not values.size or not np.isfinite(image.affine).all():
        raise InputError("it holds no volume of real numbers.", file=path, fix="Save it again.")
    values = values.reshape((*sizes, channels) if channels > 1 else sizes, order="F")
    scale = MILLIMETRES.get(unit, 1.0)
    affine = np.diag([scale, scale, scale, 1]) @ image.affine
    spacing = image.header["pixdim"][1:4].astype(np.float64) * scale
    if not np.allclose(spacing, _steps(affine), SAME_SPACING, 0):
        spacing[:] = np.nan
    native = values.astype(values.dtype.newbyteorder("="), copy=False)
    return Volume(native, affine, tuple(spacing.tolist()))


def _steps(affine: np.ndarray) -> np.ndarray:
    return np.linalg.norm(affine[:3, :3], axis=0)


def aligned(volume: Volume, truth: Volume, path: str, truth_path: str) -> np.ndarray:
    """The values with the truth's order and direction of axes. Any other difference is refused."""
    try:
        turn = orientations.io_orientation(np.linalg.inv(truth.affine) @ volume.affine)
        values = orientations.apply_orientation(volume.values, turn)
    except (np.linalg.LinAlgError, orientations.OrientationError):
        problem = f"its header, or that of {truth_path}, gives no orientation."
        raise InputError(problem, file=path, fix="Save both with the scan's affine.") from None
    affine = volume.affine @ orientations.inv_ornt_aff(turn, volume.values.shape[:3])
    size, true_size = values.shape[:3], truth.values.shape[:3]
    shift = np.linalg.norm(_corners(affine, size) - _corners(truth.affine, true_size), axis=1).max()
    steps, true_steps = _steps(affine), _steps(truth.affine)
    # Resampling keeps the extent only to within a voxel.
    is_resampled = size != true_size and shift <= np.linalg.norm(np.maximum(steps, true_steps))
    if is_resampled or shift <= MOST_SHIFT * true_steps.min():
        return values
    ours, theirs = (" x ".join(f"{step:.4g}" for step in own) for own in (steps, true_steps))
    detail = (
        f"its corners are up to {shift:.3g} mm from those of {truth_path}"
        if np.allclose(steps, true_steps, SAME_SPACING, 0)
        else f"its spacing is {ours} mm, and that of {truth_path} is {theirs} mm"
    )
    raise InputError(
        f"its header places it differently from the ground truth: {detail}.",
        file=path,
        fix="If it was predicted on the truth's grid, save it with the truth's affine. If not, "
        "resample it to that grid.",
    )


def _corners(affine: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    corners = np.array(list(itertools.product(*((-0.5, n - 0.5) for n in size))))
    return corners @ affine[:3, :3].T + affine[:3, 3]
