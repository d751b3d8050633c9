"""The values of one map as they are stored, whether in an image, an array or a tensor."""

import io
from typing import NamedTuple

import numpy as np

from evalkit import _native
from evalkit.errors import InputError
from evalkit.io import tensors
from evalkit.io.images.png import decode_usual_png
from evalkit.io.source import Source
from evalkit.maps.arrays import stored_entry
from evalkit.maps.stored import LOSSLESS, LOSSY, MapKind, StoredMap

# These are Pillow's names.
LOSSLESS_FORMATS = ("PNG", "TIFF", "BMP", "GIF")
LOSSY_FORMATS = ("JPEG", "WEBP")
REFUSED_MODES = ("CMYK", "LAB", "YCbCr")

TIFF_MARKS = (b"II*", b"MM\0*", b"II+", b"MM\0+")  # the last two are BigTIFF's
PALETTE_ENTRIES = 256
LOSSY_FIX = "Save label maps as PNG. For black and white masks, pass --threshold 0.5."


class DecodedMap(NamedTuple):
    """The stored values of a map.

    Those of an image are (height, width), or (height, width, 3) for RGB. Those of an array have the
    shape that they were saved in.
    """

    values: np.ndarray
    is_image: bool
    palette: list[int] | None = None  # red, green and blue of each index in turn
    is_volume: bool = False  # if the file itself says so

    @property
    def is_rgb(self) -> bool:
        """Whether it is an image with three channels."""
        return self.is_image and self.values.ndim == 3

    def palette_colors(self) -> np.ndarray:
        """The (256, 3) colours of the indices. Those that the palette lacks are black."""
        assert self.palette is not None
        padding = [0] * (3 * PALETTE_ENTRIES - len(self.palette))
        return np.array(self.palette + padding, np.uint8).reshape(PALETTE_ENTRIES, 3)


def decode_map(stored: StoredMap, kind: MapKind, lossy: bool = False) -> DecodedMap:
    """The values of any map. JPEG files are read if the `kind` allows them.

    With `lossy`, so is a JPEG image whose name does not say what it is.
    """
    if stored.values is not None:
        return DecodedMap(stored.values, is_image=False)
    source = stored.source()
    if is_image_file(source):
        return decode_image(source, lossy or (kind.may_be_jpeg and stored.is_jpeg))
    values = tensors.as_array(stored_entry(source, kind), stored.file)
    return DecodedMap(np.asarray(values), is_image=False)


def is_image_file(source: Source) -> bool:
    """Whether it is an image. The name is asked first, which saves opening the file twice."""
    return source.path.lower().endswith(LOSSLESS + LOSSY) or source.kind == "image"


def decode_image(source: Source, lossy: bool = False) -> DecodedMap:
    """The pixels of an image file, without alpha. With `lossy`, JPEG is read too, as grey.

    A TIFF file may also hold an array, such as a volume.
    """
    content = bytes(source.content())
    if content.startswith(TIFF_MARKS):
        from evalkit.maps.tiff import read_tiff

        array = read_tiff(content, source.path)
        if array is not None:
            return DecodedMap(array.values, is_image=False, is_volume=array.is_volume)
    png = decode_usual_png(content) if _native.enabled() else None
    if png is not None:
        return DecodedMap(png.pixels, is_image=True, palette=png.palette)
    pixels, palette = _decode_with_pillow(content, source.path, lossy)
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    return DecodedMap(_without_alpha(pixels, source.path), is_image=True, palette=palette)


def _decode_with_pillow(
    content: bytes, path: str, lossy: bool
) -> tuple[np.ndarray, list[int] | None]:
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(io.BytesIO(content), formats=LOSSLESS_FORMATS + LOSSY_FORMATS) as stored:
            is_lossy = stored.format not in LOSSLESS_FORMATS
            # The further pages of a TIFF that is one picture are its thumbnails.
            pages = 1 if stored.format == "TIFF" else getattr(stored, "n_frames", 1)
            image = stored.convert("L") if is_lossy else stored
            pixels = np.asarray(image)
            mode = image.mode
            palette = image.getpalette() if mode == "P" else None
    except Image.DecompressionBombError:
        problem = f"it has over {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels, which is the limit."
        raise InputError(problem, file=path, fix="Cut it into tiles.") from None
    except Exception as error:  # Pillow's decoders fail in many ways
        reason = "it is no PNG or TIFF" if isinstance(error, UnidentifiedImageError) else error
        problem = f"it cannot be read as an image: {str(reason).rstrip('.')}."
        raise InputError(problem, file=path, fix="Save it again, as a PNG.") from None
    if is_lossy and not lossy:
        raise lossy_error(path)
    fix = "Save one grey or palette PNG for each image."
    if pages > 1:
        raise InputError(f"it has {pages} pages.", file=path, fix=fix)
    if mode in REFUSED_MODES:
        raise InputError(f"its pixels are of mode {mode}.", file=path, fix=fix)
    return pixels, palette


def _without_alpha(pixels: np.ndarray, path: str) -> np.ndarray:
    """Alpha is never read, so an image that shows nothing without it is refused."""
    if pixels.ndim == 2 or pixels.shape[2] == 3:
        return pixels
    alpha = pixels[..., -1]
    visible = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    if alpha.min() != alpha.max() and (visible == visible[0, 0]).all():
        problem = "its mask is only in the alpha channel."
        raise InputError(problem, file=path, fix="Save that channel as a grey PNG.")
    return visible


def is_colored(rgb: np.ndarray) -> np.ndarray:
    """For each pixel of an RGB image, whether it is not grey."""
    red = rgb[..., 0]
    return (red != rgb[..., 1]) | (red != rgb[..., 2])


def packed_colors(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    """Three 8-bit channels as one number for each pixel. The first channel is the highest byte."""
    return first.astype(np.int32) << 16 | second.astype(np.int32) << 8 | third


def lossy_error(path: str) -> InputError:
    """The refusal of labels that were saved with lossy compression."""
    problem = "it is a JPEG or WebP image, whose compression changes the labels."
    return InputError(problem, file=path, fix=LOSSY_FIX)
