"""One image file as a label map."""

import numpy as np

from evalkit.errors import InputError
from evalkit.io.images.decoding import check_alpha, decode_label_image, palette_colors
from evalkit.io.source import Source
from evalkit.tasks.semantic.load.color_table import ColorTable
from evalkit.warning_codes import ReportWarning, make_warning


def read_label_image(path: str, colours: ColorTable | None, lossy: bool = False) -> np.ndarray:
    """(height, width) class indices: a palette's index, a grey level, or a colour's class."""
    pixels, mode, palette = decode_label_image(path, lossy)
    if colours and palette:
        return _through_palette(pixels, palette, colours, path)
    if mode == "1":
        return pixels.astype(np.uint8)
    if pixels.ndim == 2:
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if pixels.shape[2] == 2:  # grey with alpha
        return _without_alpha(pixels, path)
    return labels_of_colours(pixels, colours, path)


def labels_of_colours(pixels: np.ndarray, colours: ColorTable | None, path: str) -> np.ndarray:
    """For RGB or RGBA pixels."""
    if colours:
        return _through_colours(pixels, colours, path)
    coloured = (pixels[..., 0] != pixels[..., 1]) | (pixels[..., 0] != pixels[..., 2])
    if coloured.any():
        fix = "Say which class each colour is with --colors FILE."
        raise _pixel_error(path, pixels, coloured, "is not grey", fix)
    return _without_alpha(pixels, path) if pixels.shape[2] == 4 else pixels[..., 0]


def _without_alpha(pixels: np.ndarray, path: str) -> np.ndarray:
    check_alpha(pixels[..., 0], pixels[..., -1], path)
    return pixels[..., 0]


def _through_palette(
    pixels: np.ndarray, palette: list[int], colours: ColorTable, path: str
) -> np.ndarray:
    """Index 255 stays void if the table lacks its colour, as with VOC's."""
    entries = palette_colors(palette)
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
        fix = (
            "Add the colour to the table. If the edges are blended, resize with "
            "nearest-neighbour interpolation."
        )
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
        if Source(path).kind != "image":
            return []
        pixels, _, palette = decode_label_image(path, lossy=True)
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
        f"The colour {colour} has index {n} in {truth} and {m} in {prediction}. Label maps are "
        "scored by index. If the colours are the classes, pass --colors FILE."
    )
    return [make_warning("palettes_differ", message)]
