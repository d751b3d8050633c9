"""Reading a NIfTI file: its voxels, and where its header places them."""

import gzip
import math
import os
from typing import NamedTuple

import nibabel
import numpy as np

from evalkit.errors import InputError
from evalkit.io.files import GZIP_MARK, MOST_BYTES, PART_BYTES, reading
from evalkit.io.source import Source
from evalkit.maps.stored import NIFTI

MILLIMETRES = {"meter": 1000.0, "mm": 1.0, "micron": 0.001}  # in each of the header's units
MOST_SLOPE = 0.25  # with coarser steps, scaled values cannot be told from whole numbers
SAME_SPACING = 1e-3  # relative
GZIP_SIZE_BYTES = 4  # a gzip file ends in the size of its content, modulo 2³²


class NiftiVolume(NamedTuple):
    """The content of a NIfTI file. Lengths are in the header's unit."""

    path: str
    values: np.ndarray  # (x, y, z), and then perhaps the classes
    # From voxels to space. A header may have an "sform", a "qform" or both, in that order.
    affines: dict[str, np.ndarray]
    spacing: np.ndarray  # NaN if the header contradicts itself
    unit: float | None  # in millimetres, or None if the header does not say


def read_nifti(source: Source) -> NiftiVolume:
    """The file's volume, which has three axes and perhaps a fourth for the classes."""
    path = source.path
    with reading(path):
        try:
            image = _open(source)
            values = np.asarray(image.dataobj)
            unit = image.header.get_xyzt_units()[0]
            affines = _affines(image)
        except InputError:
            raise
        except MemoryError:
            raise InputError("it does not fit in memory.", file=path, fix="Crop it.") from None
        except Exception as error:  # nibabel's and gzip's parsers fail in many ways
            reason = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
            problem = f"it cannot be read as NIfTI: {reason}."
            raise InputError(problem, file=path, fix="Save it again, as .nii or .nii.gz.") from None
    source.check_unchanged()
    values = _without_scaling_error(values, image)
    if values.dtype.kind not in "iuf" or not values.size or not np.isfinite(image.affine).all():
        raise InputError("it holds no volume of real numbers.", file=path, fix="Save it again.")

    size = (*values.shape, 1, 1)[:3]
    channels = math.prod(values.shape[3:])
    values = values.reshape((*size, channels) if channels > 1 else size, order="F")
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    spacing = image.header["pixdim"][1:4].astype(np.float64)
    if not are_same_spacing(spacing, spacing_of(image.affine)):
        spacing[:] = np.nan
    return NiftiVolume(path, values, affines, spacing, MILLIMETRES.get(unit))


def spacing_of(affine: np.ndarray) -> np.ndarray:
    """The length of a voxel along each axis."""
    return np.linalg.norm(affine[:3, :3], axis=0)


def are_same_spacing(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether they differ by no more than a header's rounding."""
    return np.allclose(first, second, rtol=SAME_SPACING, atol=0)


def _open(source: Source) -> nibabel.Nifti1Image:
    """nibabel opens a file by the ending of its name. A pipe has none, and can be read once.

    It allocates what the header declares before it reads, so that is checked here.
    """
    path = source.path
    if path.lower().endswith(NIFTI) and os.path.isfile(path):
        image = nibabel.load(path, mmap=False)
        assert isinstance(image, nibabel.Nifti1Image)
        declared = _declared_bytes(image)
        stored = _stored_bytes(path, declared)
    else:
        content = bytes(source.content())
        is_version_2 = nibabel.Nifti2Header.may_contain_header(content)
        image_class = nibabel.Nifti2Image if is_version_2 else nibabel.Nifti1Image
        image = image_class.from_bytes(content)
        declared = _declared_bytes(image)
        stored = len(content)
    if stored < declared:
        raise ValueError(f"its header declares {declared:,} bytes, and it has {stored:,}")
    return image


def _declared_bytes(image: nibabel.Nifti1Image) -> int:
    voxel_bytes = math.prod(image.shape) * image.get_data_dtype().itemsize
    if voxel_bytes > MOST_BYTES:
        raise ValueError(f"it holds over {MOST_BYTES >> 30} GiB, which is the limit")
    return int(getattr(image.dataobj, "offset", 0)) + voxel_bytes


def _stored_bytes(path: str, declared: int) -> int:
    """The file's size when decompressed. It is counted only if gzip's own record disagrees."""
    with open(path, "rb") as file:
        if file.read(len(GZIP_MARK)) != GZIP_MARK:
            return os.path.getsize(path)
        file.seek(-GZIP_SIZE_BYTES, os.SEEK_END)
        if int.from_bytes(file.read(), "little") == declared:
            return declared
    size = 0
    with gzip.open(path) as stream:
        while size < declared and (part := stream.read(PART_BYTES)):
            size += len(part)
    return size


def _affines(image: nibabel.Nifti1Image) -> dict[str, np.ndarray]:
    """The forms that the header declares. Without either, nibabel makes one from the spacing."""
    if not image.header["sform_code"]:
        return {"qform": image.affine}
    affines = {"sform": image.affine}
    if image.header["qform_code"]:
        try:
            qform = image.header.get_qform()
        except ValueError:  # its quaternion is no rotation
            return affines
        if np.isfinite(qform).all():
            affines["qform"] = qform
    return affines


def _without_scaling_error(values: np.ndarray, image: nibabel.Nifti1Image) -> np.ndarray:
    """nibabel stores floats in an integer type by scaling them, so that 1 comes back as 1.004."""
    slope = abs(getattr(image.dataobj, "slope", 1))
    if slope < MOST_SLOPE and image.get_data_dtype().kind in "iu" and values.size:
        rounded = values.round()
        if abs(values - rounded).max() <= slope:
            return rounded
    return values
