"""The pixels of a lossless image, as they are stored."""

import io

import numpy as np

from evalkit import _native
from evalkit.errors import InputError
from evalkit.io.files import reading
from evalkit.io.images.png import decode_usual_png

FORMATS = ("PNG", "TIFF", "BMP", "GIF")


def decode_label_image(path: str) -> tuple[np.ndarray, str, list[int] | None]:
    with reading(path), open(path, "rb") as file:
        content = file.read()
    if _native.enabled() and (usual := decode_usual_png(content)):
        return usual
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            pixels, mode, frames = np.asarray(image), image.mode, getattr(image, "n_frames", 1)
            palette = image.getpalette() if mode == "P" else None
    except Exception as error:  # Pillow's decoders fail in many ways
        reason = "it is no PNG" if isinstance(error, UnidentifiedImageError) else error
        problem = f"it cannot be read as a label map: {str(reason).rstrip('.')}."
        raise InputError(problem, file=path, fix="Save it again, as a PNG.") from None
    if frames > 1 or mode in ("F", "CMYK", "LAB", "YCbCr"):
        problem = f"it has {frames} pages." if frames > 1 else f"its pixels are of mode {mode}."
        raise InputError(problem, file=path, fix="Save one grey or palette PNG for each image.")
    return pixels, mode, palette


def palette_colors(palette: list[int]) -> np.ndarray:
    return np.array([*palette, *[0] * (768 - len(palette))], np.uint8).reshape(256, 3)
