"""NIfTI volumes, and their alignment by the headers."""

import itertools
import math
import os
from typing import NamedTuple

import nibabel
import numpy as np
from nibabel import orientations

from evalkit.errors import InputError
from evalkit.io.files import MOST_BYTES, reading
from evalkit.io.source import Source
from evalkit.maps.stored import NIFTI

MILLIMETRES = {"meter": 1000.0, "micron": 0.001}  # in each of the header's other units
MOST_SHIFT = 0.1  # voxels, by which rounding may move a corner of a volume
MOST_SLOPE = 0.25  # with coarser steps, scaled values cannot be told from whole numbers
SAME_SPACING = 1e-3  # relative


class Volume(NamedTuple):
    """The content of a NIfTI file."""

    path: str
    values: np.ndarray  # (x, y, z), and then perhaps the classes
    affine: np.ndarray  # from voxels to millimetres
    spacing: tuple[float, ...]  # NaN if the header contradicts itself


def read_nifti(source: Source) -> Volume:
    """The file's volume, which has three axes and perhaps a fourth for the classes."""
    path = source.path
    with reading(path):
        try:
            image = _open(source)
            if math.prod(image.shape) * image.get_data_dtype().itemsize > MOST_BYTES:
                raise ValueError(f"it holds over {MOST_BYTES >> 30} GiB, which is the limit")
            values = np.asarray(image.dataobj)
            unit = image.header.get_xyzt_units()[0]
        except InputError:
            raise
        except Exception as error:  # nibabel's and gzip's parsers fail in many ways
            problem = f"it cannot be read as NIfTI: {str(error).splitlines()[0].rstrip('.')}."
            raise InputError(problem, file=path, fix="Save it again, as .nii or .nii.gz.") from None
    values = _without_scaling_error(values, image)
    if values.dtype.kind not in "iuf" or not values.size or not np.isfinite(image.affine).all():
        raise InputError("it holds no volume of real numbers.", file=path, fix="Save it again.")

    size = (*values.shape, 1, 1)[:3]
    channels = math.prod(values.shape[3:])
    values = values.reshape((*size, channels) if channels > 1 else size, order="F")
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    scale = MILLIMETRES.get(unit, 1.0)
    affine = np.diag([scale, scale, scale, 1]) @ image.affine
    spacing = image.header["pixdim"][1:4].astype(np.float64) * scale
    if not _are_same_spacing(spacing, _spacing_of(affine)):
        spacing[:] = np.nan
    return Volume(path, values, affine, tuple(spacing.tolist()))


def _open(source: Source) -> nibabel.Nifti1Image:
    """nibabel opens a file by the ending of its name. A pipe has none, and can be read once."""
    if source.path.lower().endswith(NIFTI) and os.path.isfile(source.path):
        image = nibabel.load(source.path)
        assert isinstance(image, nibabel.Nifti1Image)
        return image
    content = bytes(source.content())
    if nibabel.Nifti2Header.may_contain_header(content):
        return nibabel.Nifti2Image.from_bytes(content)
    return nibabel.Nifti1Image.from_bytes(content)


def _without_scaling_error(values: np.ndarray, image: nibabel.Nifti1Image) -> np.ndarray:
    """nibabel stores floats in an integer type by scaling them, so that 1 comes back as 1.004."""
    slope = abs(getattr(image.dataobj, "slope", 1))
    if slope < MOST_SLOPE and image.get_data_dtype().kind in "iu" and values.size:
        rounded = values.round()
        if abs(values - rounded).max() <= slope:
            return rounded
    return values


def aligned(prediction: Volume, truth: Volume) -> np.ndarray:
    """The values with the truth's order and direction of axes. Any other difference is refused."""
    try:
        turn = orientations.io_orientation(np.linalg.inv(truth.affine) @ prediction.affine)
        values = orientations.apply_orientation(prediction.values, turn)
    except (np.linalg.LinAlgError, orientations.OrientationError):
        problem = f"its header, or that of {truth.path}, gives no orientation."
        fix = "Save both with the scan's affine."
        raise InputError(problem, file=prediction.path, fix=fix) from None
    affine = prediction.affine @ orientations.inv_ornt_aff(turn, prediction.values.shape[:3])
    size = values.shape[:3]
    true_size = truth.values.shape[:3]
    shift = np.linalg.norm(_corners(affine, size) - _corners(truth.affine, true_size), axis=1).max()
    spacing = _spacing_of(affine)
    true_spacing = _spacing_of(truth.affine)
    # Resampling keeps the extent only to within a voxel.
    is_resampled = size != true_size and shift <= np.linalg.norm(np.maximum(spacing, true_spacing))
    if is_resampled or shift <= MOST_SHIFT * true_spacing.min():
        return values
    if _are_same_spacing(spacing, true_spacing):
        detail = f"its corners are up to {shift:.3g} mm from those of {truth.path}"
    else:
        detail = (
            f"its spacing is {_describe(spacing)} mm, and that of {truth.path} is "
            f"{_describe(true_spacing)} mm"
        )
    raise InputError(
        f"its header places it differently from the ground truth: {detail}.",
        file=prediction.path,
        fix="If it was predicted on the truth's grid, save it with the truth's affine. If not, "
        "resample it to that grid.",
    )


def _spacing_of(affine: np.ndarray) -> np.ndarray:
    return np.linalg.norm(affine[:3, :3], axis=0)


def _are_same_spacing(first: np.ndarray, second: np.ndarray) -> bool:
    return np.allclose(first, second, rtol=SAME_SPACING, atol=0)


def _describe(spacing: np.ndarray) -> str:
    return " x ".join(f"{step:.4g}" for step in spacing)


def _corners(affine: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """The eight outer corners of a volume, in millimetres."""
    edges = [(-0.5, length - 0.5) for length in size]
    corners = np.array(list(itertools.product(*edges)))
    return corners @ affine[:3, :3].T + affine[:3, 3]
