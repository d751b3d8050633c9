"""From the colours and palettes of an image to its classes."""

import numpy as np

from evalkit.errors import InputError
from evalkit.io.classes.presets import VOID
from evalkit.maps.decoding import (
    DecodedMap,
    decode_image,
    is_colored,
    is_image_file,
    packed_colors,
)
from evalkit.maps.stored import StoredMap
from evalkit.tasks.semantic.load.color_table import ColorTable
from evalkit.warning_codes import ReportWarning, make_warning

NO_CLASS = -1


def labels_of_image(image: DecodedMap, table: ColorTable | None, path: str) -> np.ndarray:
    """The class of each pixel: a palette's index, a grey level, or the class of its colour."""
    if table and image.palette:
        return _through_palette(image, table, path)
    if image.is_rgb:
        return labels_of_rgb(image.values, table, path)
    if image.values.dtype == bool:
        return image.values.astype(np.uint8)
    return image.values


def labels_of_rgb(rgb: np.ndarray, table: ColorTable | None, path: str) -> np.ndarray:
    """The class of each RGB pixel. Without a table, the pixels must be grey."""
    if table:
        return _through_table(rgb, table, path)
    colored = is_colored(rgb)
    if colored.any():
        fix = "Say which class each colour is with --colors FILE."
        raise _pixel_error(path, rgb, colored, "is not grey", fix)
    return rgb[..., 0]


def _through_palette(image: DecodedMap, table: ColorTable, path: str) -> np.ndarray:
    colors = image.palette_colors()
    classes = [table.classes.get(int.from_bytes(color), NO_CLASS) for color in colors.tolist()]
    if classes[VOID] < 0:  # it stays void if the table lacks its colour, as with VOC's
        classes[VOID] = VOID
    labels = np.array(classes, np.int32)[image.values]
    is_unknown = labels < 0
    if is_unknown.any():
        rgb = colors[image.values]
        raise _pixel_error(path, rgb, is_unknown, "is not in the colour table", "Add it.")
    return labels


def _through_table(rgb: np.ndarray, table: ColorTable, path: str) -> np.ndarray:
    known_colors, classes = np.array(sorted(table.classes.items()), np.int32).T
    colors = packed_colors(rgb[..., 0], rgb[..., 1], rgb[..., 2])
    position = known_colors[:-1].searchsorted(colors)
    is_unknown = known_colors[position] != colors
    if is_unknown.any():
        fix = (
            "Add the colour to the table. If the edges are blended, resize with "
            "nearest-neighbour interpolation."
        )
        raise _pixel_error(path, rgb, is_unknown, "is not in the colour table", fix)
    return classes[position]


def _pixel_error(
    path: str, rgb: np.ndarray, is_wrong: np.ndarray, why: str, fix: str
) -> InputError:
    y, x = np.unravel_index(is_wrong.argmax(), is_wrong.shape)
    problem = f"the colour {tuple(rgb[y, x].tolist())} {why}."
    return InputError(problem, file=path, record=f"pixel x={x}, y={y}", fix=fix)


def palette_warnings(truth: StoredMap, prediction: StoredMap) -> list[ReportWarning]:
    """A warning if two palette images give one colour different indices, as adaptive ones do."""
    true_colors = _colors_in_use(truth)
    if not true_colors:
        return []
    pred_colors = _colors_in_use(prediction)
    for true_index, color in true_colors.items():
        if pred_colors.get(true_index) == color:
            continue
        for pred_index, pred_color in pred_colors.items():
            if pred_color == color and true_colors.get(pred_index) != color:
                message = (
                    f"The colour {color} has index {true_index} in {truth.file} and {pred_index} "
                    f"in {prediction.file}. Label maps are scored by index. If the colours are the "
                    "classes, pass --colors FILE."
                )
                return [make_warning("palettes_differ", message)]
    return []


def _colors_in_use(stored: StoredMap) -> dict[int, tuple[int, ...]]:
    """The colour of each index that occurs, except void. It is empty if there is no palette."""
    source = stored.source()
    if not is_image_file(source):
        return {}
    image = decode_image(source, lossy=True)
    if not image.palette:
        return {}
    indices = np.flatnonzero(np.bincount(image.values.ravel())).tolist()
    return {n: tuple(image.palette[3 * n : 3 * n + 3]) for n in indices if n != VOID}
