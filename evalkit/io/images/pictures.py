"""Decoding a photograph at a reduced size, to compare it or to show it."""

from typing import IO, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from evalkit.io.images.sizes import EXIF_ORIENTATION, ROTATED

DEEP_MODES = ("I", "F")  # Pillow's modes with more than eight bits a pixel begin with these
SMALLEST_RANGE = 1e-12  # keeps an image of one value from being divided by 0


class ReducedPicture(NamedTuple):
    """A picture as it is stored, without the turn that its EXIF data may ask for."""

    image: Image.Image
    extent: tuple[float, float, float, float]  # the part of `image` that the picture fills
    stored_size: tuple[int, int]  # the height and width before it was reduced
    is_turned: bool  # it is shown with its height and width swapped


class Thumbnail(NamedTuple):
    """A picture for the page."""

    pixels: np.ndarray  # RGB
    full_size: tuple[int, int]  # the height and width before it was reduced


def read_reduced(file: str | IO[bytes], mode: str, least_side: int) -> ReducedPicture | None:
    """Decode a picture in Pillow's mode L or RGB. Return None if it cannot be read.

    A JPEG file is decoded at a fraction of its size, as long as both sides keep `least_side`.
    """
    try:
        with Image.open(file) as stored:
            stored_size = stored.height, stored.width
            # Pillow turns a TIFF itself.
            has_exif = stored.format != "TIFF" and "exif" in stored.info
            is_turned = has_exif and stored.getexif().get(EXIF_ORIENTATION) in ROTATED
            draft = stored.draft(mode, (least_side, least_side))
            image = _in_mode(stored, mode)
    except Exception:  # Pillow's decoders fail in many ways
        return None
    extent = draft[1] if draft else (0, 0, image.width, image.height)
    return ReducedPicture(image, extent, stored_size, is_turned)


def read_as_labelled(path: str, truth_size: tuple[int, int]) -> Image.Image | None:
    """Decode a whole picture in RGB. Return None if it cannot be read.

    It is turned upright, unless the truth's height and width show that it was labelled as it is
    stored. Some labelling tools ignore the rotation that EXIF gives.
    """
    try:
        with Image.open(path) as stored:
            upright = ImageOps.exif_transpose(stored)
            if upright.size != stored.size and (stored.height, stored.width) == truth_size:
                return _in_mode(stored, "RGB")
            return _in_mode(upright, "RGB")
    except Exception:  # Pillow's decoders fail in many ways
        return None


def read_thumbnail(path: str, truth_size: tuple[int, int], longest_side: int) -> Thumbnail | None:
    """As `read_as_labelled`, at a reduced size."""
    image = read_as_labelled(path, truth_size)
    if image is None:
        return None
    full_size = image.height, image.width
    image.thumbnail((longest_side, longest_side))
    return Thumbnail(np.asarray(image), full_size)


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    if image.mode.startswith(DEEP_MODES):
        image = _stretched_to_eight_bits(image)
    elif image.mode == "P":  # Pillow warns if a palette's transparency is dropped in one step
        image = image.convert("RGBA")
    return image.convert(mode)


def _stretched_to_eight_bits(image: Image.Image) -> Image.Image:
    levels = np.nan_to_num(np.asarray(image, float))
    level_range = max(float(np.ptp(levels)), SMALLEST_RANGE)
    stretched = (levels - levels.min()) * 255 / level_range
    return Image.fromarray(stretched.astype(np.uint8))
