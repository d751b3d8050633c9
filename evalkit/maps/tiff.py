"""TIFF files that hold an array, and not just a picture: many pages, or any type of number."""

import io
import logging
import math
from typing import NamedTuple

import numpy as np
import tifffile

from evalkit.errors import InputError
from evalkit.io.files import MOST_BYTES

# The types that Pillow reads unchanged. It also applies a picture's palette and orientation.
PICTURE_TYPES = (bool, np.uint8, np.uint16)
# These are tifffile's letters for axes.
DEPTH = "Z"
CHANNEL = "C"
SAMPLE = "S"  # within a pixel, as red, green and blue are
JPEG_CODES = (6, 7, 33007, 34892)  # of the compression tag

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # it logs what it then raises


class TiffArray(NamedTuple):
    """The values of a TIFF file. Any channels of a volume are on the first axis."""

    values: np.ndarray
    is_volume: bool  # if false, the pages may be slices or channels


def read_tiff(content: bytes, path: str) -> TiffArray | None:
    """The file's array, or None if it is one ordinary picture."""
    try:
        # tifffile's objects form cycles. Closing the stream frees its content without them.
        with io.BytesIO(content) as stream, tifffile.TiffFile(stream) as file:
            series = [part for part in file.series if not part.keyframe.is_reduced]
            if len(series) == 1 and _is_picture(series[0]):
                return None
            _check_series(series, path)
            parts = [_decoded(part, content) for part in series]
            axes = series[0].axes
    except InputError:
        raise
    except Exception as error:  # tifffile's parser and its codecs fail in many ways
        reason = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        fix = "Save it again, with compression='zlib' or with none."
        raise InputError(f"it cannot be read as TIFF: {reason}.", file=path, fix=fix) from None
    if len(parts) == 1:
        return _arranged(parts[0], axes)
    return _arranged(np.stack(parts), "I" + axes)  # the pages were written one by one


def _is_picture(series: tifffile.TiffPageSeries) -> bool:
    # tifffile stores an array of three or four slices as the planes of one colour image.
    has_planes = series.axes == "SYX" and not series.keyframe.is_shaped
    is_one_page = series.axes in ("YX", "YXS") or has_planes
    return is_one_page and series.dtype in PICTURE_TYPES


def _check_series(series: list[tifffile.TiffPageSeries], path: str) -> None:
    if len({(part.shape, part.dtype) for part in series}) != 1:
        problem = "it holds no pages of one size and type."
        raise InputError(problem, file=path, fix="Save one image or volume in each file.")
    first = series[0]
    if len(series) * math.prod(first.shape) * first.dtype.itemsize > MOST_BYTES:
        raise ValueError(f"it holds over {MOST_BYTES >> 30} GiB, which is the limit")
    if first.dtype.kind not in "biuf":
        raise ValueError("it holds no real numbers")
    if first.keyframe.compression in JPEG_CODES:
        raise ValueError("its JPEG compression changes the values")
    if any(_lacks_pages(part, len(series)) for part in series):
        raise ValueError("it is cut short, or some of its pages are in other files")


def _lacks_pages(series: tifffile.TiffPageSeries, series_count: int) -> bool:
    """tifffile would fill missing pages with zeros, or fall back to those that it finds."""
    file = series.keyframe.parent
    declared = (file.imagej_metadata or {}).get("images", 0)
    if series_count == 1 and series.size < declared * series.keyframe.size:
        return True
    if series_count == 1 and series.keyframe.is_shaped:
        shape = tifffile.tifffile.shaped_description_metadata(series.keyframe.description)["shape"]
        if series.size < math.prod(shape):
            return True
    return series.dataoffset is None and any(page is None for page in series)


def _decoded(series: tifffile.TiffPageSeries, content: bytes) -> np.ndarray:
    """tifffile needs a further package for LZW and some other compressions, which Pillow has."""
    page = series.keyframe
    has_codecs = page.compression in tifffile.TIFF.DECOMPRESSORS and (
        page.predictor in tifffile.TIFF.UNPREDICTORS
    )
    if has_codecs or series.dtype not in (*PICTURE_TYPES, np.int16, np.int32, np.float32):
        return series.asarray(maxworkers=1)

    from PIL import Image

    frames = []
    with Image.open(io.BytesIO(content), formats=["TIFF"]) as image:
        for frame in series:
            assert frame is not None
            image.seek(frame.index)
            frames.append(np.asarray(image).astype(series.dtype))
    return np.stack(frames).reshape(series.shape)


def _arranged(values: np.ndarray, axes: str) -> TiffArray:
    """Grey that is stored as RGB loses its channels. ImageJ's channels come after the depth."""
    is_rgb = axes.endswith(SAMPLE) and values.ndim == 4 and values.shape[-1] == 3
    if is_rgb and (values == values[..., :1]).all():
        values = values[..., 0]
        axes = axes.removesuffix(SAMPLE)
    if CHANNEL in axes:
        values = np.moveaxis(values, axes.index(CHANNEL), 0)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    # Channels would be one-hot or hold scores, so pages with other whole numbers are slices.
    has_pages = values.ndim == 3 and SAMPLE not in axes
    has_labels = has_pages and values.dtype.kind in "iu" and values.max(initial=0) > 1
    return TiffArray(values, is_volume=DEPTH in axes or bool(has_labels))
