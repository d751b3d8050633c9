"""The pixels of a mask or a label map, as they are stored."""

import io

import numpy as np

from evalkit import _native
from evalkit.errors import InputError
from evalkit.io.images.png import decode_usual_png
from evalkit.io.source import Source

LOSSLESS_FORMATS, LOSSY_FORMATS = ("PNG", "TIFF", "BMP", "GIF"), ("JPEG", "WEBP")
LOSSY_FIX = "Save label maps as PNG. For black and white masks, pass --threshold 0.5."


def decode_label_image(path: str, lossy: bool = False) -> tuple[np.ndarray, str, list[int] | None]:
    """Pixels, Pillow's mode and any palette. With `lossy`, JPEG and WebP are read too, as grey."""
    content = bytes(Source(path).content())
    if _native.enabled() and (usual := decode_usual_png(content)):
        return usual
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(io.BytesIO(content), formats=LOSSLESS_FORMATS + LOSSY_FORMATS) as stored:
            is_lossy, frames = stored.format not in LOSSLESS_FORMATS, getattr(stored, "n_frames", 1)
            image = stored.convert("L") if is_lossy else stored
            pixels, mode = np.asarray(image), image.mode
            palette = image.getpalette() if mode == "P" else None
    except Image.DecompressionBombError:
        problem = f"it has over {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels, which is the limit."
        raise InputError(problem, file=path, fix="Cut it into tiles.") from None
    except Exception as error:  # Pillow's decoders fail in many ways
        reason = "it is no PNG" if isinstance(error, UnidentifiedImageError) else error
        problem = f"it cannot be read as a label map: {str(reason).rstrip('.')}."
        raise InputError(problem, file=path, fix="Save it again, as a PNG.") from None
    if is_lossy and not lossy:
        raise lossy_error(path)
    if frames > 1 or mode in ("CMYK", "LAB", "YCbCr"):
        problem = f"it has {frames} pages." if frames > 1 else f"its pixels are of mode {mode}."
        raise InputError(problem, file=path, fix="Save one grey or palette PNG for each image.")
    return pixels, mode, palette


def lossy_error(path: str) -> InputError:
    """For labels that were saved with lossy compression."""
    problem = "it is a JPEG or WebP image, whose compression changes the labels."
    return InputError(problem, file=path, fix=LOSSY_FIX)


def check_alpha(grey: np.ndarray, alpha: np.ndarray, path: str) -> None:
    """Alpha is never read, so refuse an image that shows nothing without it."""
    if grey.min() == grey.max() and alpha.min() != alpha.max():
        problem = "its mask is only in the alpha channel."
        raise InputError(problem, file=path, fix="Save that channel as a grey PNG.")


def palette_colors(palette: list[int]) -> np.ndarray:
    return np.array([*palette, *[0] * (768 - len(palette))], np.uint8).reshape(256, 3)
