"""One image file as a label map."""

import io

import numpy as np

from evalkit import _native
from evalkit.errors import InputError
from evalkit.io.files import reading
from evalkit.io.images.png import decode_usual_png
from evalkit.tasks.semantic.load.color_table import ColorTable
from evalkit.warning_codes import ReportWarning, make_warning

FORMATS = ("PNG", "TIFF", "BMP", "GIF")


def _decoded(path: str) -> tuple[np.ndarray, str, list[int] | None]:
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


def _entries(palette: list[int]) -> np.ndarray:
    return np.array([*palette, *[0] * (768 - len(palette))], np.uint8).reshape(256, 3)


def read_label_image(path: str, colours: ColorTable | None) -> np.ndarray:
    """(height, width) class indices: a palette's index, a grey level, or a colour's class."""
    pixels, mode, palette = _decoded(path)
    if colours and palette:
        return _through_palette(pixels, palette, colours, path)
    if mode == "1":
        return pixels.astype(np.uint8)
    if pixels.ndim == 2:
        return pixels if pixels.dtype.isnative else pixels.astype(np.int32)
    if pixels.shape[2] == 2:  # grey with alpha
        return _without_alpha(pixels, pixels[..., 0], path)
    if colours:
        return _through_colours(pixels, colours, path)
    coloured = (pixels[..., 0] != pixels[..., 1]) | (pixels[..., 0] != pixels[..., 2])
    if coloured.any():
        fix = "Say which class each colour is with --colors FILE."
        raise _pixel_error(path, pixels, coloured, "is not grey", fix)
    return _without_alpha(pixels, pixels[..., 0], path) if mode == "RGBA" else pixels[..., 0]


def _without_alpha(pixels: np.ndarray, grey: np.ndarray, path: str) -> np.ndarray:
    alpha = pixels[..., -1]
    if grey.min() == grey.max() and alpha.min() != alpha.max():
        problem = "its mask is only in the alpha channel."
        raise InputError(problem, file=path, fix="Save that channel as a grey PNG.")
    return grey


def _through_palette(
    pixels: np.ndarray, palette: list[int], colours: ColorTable, path: str
) -> np.ndarray:
    """Index 255 stays void if the table lacks its colour, as with VOC's."""
    entries = _entries(palette)
    classes = np.array(
        [colours.classes.get(int.from_bytes(e), -1) for e in entries.tolist()], np.int32
    )
    classes[255] = 255 if classes[255] < 0 else classes[255]
    if (unknown := (labels := classes[pixels]) < 0).any():
        raise _pixel_error(path, entries[pixels], unknown, "is not in the colour table", "Add it.")
    return labels


def _through_colours(pixels: np.ndarray, colours: ColorTable, path: str) -> np.ndarray:
    known, classes = np.array(sorted(colours.classes.items()), np.int32).T
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    packed = red << 16 | green << 8 | blue
    position = known[:-1].searchsorted(packed)
    if (unknown := known[position] != packed).any():
        fix = "Add the colour to the table. Blended edges come from resizing other than by nearest."
        raise _pixel_error(path, pixels, unknown, "is not in the colour table", fix)
    return classes[position]


def _pixel_error(
    path: str, pixels: np.ndarray, wrong: np.ndarray, why: str, fix: str
) -> InputError:
    y, x = np.unravel_index(wrong.argmax(), wrong.shape)
    problem = f"the colour {tuple(pixels[y, x, :3].tolist())} {why}."
    return InputError(problem, file=path, record=f"pixel x={x}, y={y}", fix=fix)


def palette_warnings(truth: str, prediction: str) -> list[ReportWarning]:
    """Whether two palette images give the same colour different indices, as adaptive ones do."""
    used = []
    for path in (truth, prediction):
        pixels, _, palette = _decoded(path)
        if not palette:
            return []
        indices = np.flatnonzero(np.bincount(pixels.ravel())).tolist()
        used.append({n: tuple(palette[3 * n : 3 * n + 3]) for n in indices if n != 255})
    ours, theirs = used
    moved = [
        (colour, n, m)
        for n, colour in ours.items()
        for m, other in theirs.items()
        if colour == other and theirs.get(n) != colour and ours.get(m) != colour
    ]
    if not moved:
        return []
    colour, n, m = moved[0]
    message = (
        f"The colour {colour} has index {n} in {truth} and {m} in {prediction}. They were scored "
        "by index; if the colours are the classes, pass --colors FILE."
    )
    return [make_warning("palettes_differ", message)]


def read_segment_ids(path: str) -> np.ndarray:
    """(height, width) as R + 256 G + 256² B; of a grey image, its levels."""
    pixels, _, palette = _decoded(path)
    if palette:
        pixels = _entries(palette)[pixels]
    if pixels.ndim == 2 or pixels.shape[2] == 2:
        return np.atleast_3d(pixels)[..., 0].astype(np.int32)
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    return red | green << 8 | blue << 16
