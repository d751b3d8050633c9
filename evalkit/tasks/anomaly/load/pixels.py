"""What a stored map must hold to be a mask of defects, or an anomaly map."""

import numpy as np

from evalkit.compute.score_kinds import check_finite, is_whole, widened_dtype
from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.maps.arrays import squeezed
from evalkit.maps.decoding import decode_map, is_colored
from evalkit.maps.soft_masks import WHITE, is_blurred
from evalkit.maps.stored import ARRAYS, MapKind, StoredMap

SHAPE_FIX = "An image has one value for each pixel: (height, width)."
SCORES_FIX = "Save the scores themselves, as .npy or float TIFF."

MASKS = MapKind(
    "masks",
    is_truth=True,
    shape_fix=SHAPE_FIX,
    entry_keys=("gt_mask", "gt_masks", "mask", "masks"),
)
ANOMALY_MAPS = MapKind(
    "maps",
    is_truth=False,
    shape_fix=SHAPE_FIX,
    entry_keys=("anomaly_map", "anomaly_maps", "map", "maps"),
    file_types=(ARRAYS, (".tif", ".tiff"), (".png", ".bmp")),  # the most exact first
    may_be_jpeg=False,
    files_wanted="anomaly maps",
    files_fix=SCORES_FIX,
)


def read_mask(stored: StoredMap) -> np.ndarray:
    """The (height, width) values of a mask. In an RGB mask, each pixel's highest channel counts."""
    decoded = decode_map(stored, MASKS)
    if decoded.is_rgb:
        return decoded.values.max(axis=2)
    values = squeezed(decoded.values, MASKS, stored.file, stored.record)
    if stored.is_jpeg:
        _check_black_and_white(values, stored.file)
    if not is_whole(values) or (values.dtype.kind in "if" and values.min() < 0):
        problem = "a mask holds 0 for good pixels and positive whole numbers for defects."
        fix = f"Resize masks only with nearest-neighbour interpolation. {TRUTH_FIRST}"
        raise InputError(problem, file=stored.file, record=stored.record, fix=fix)
    return values


def _check_black_and_white(pixels: np.ndarray, path: str) -> None:
    """A JPEG mask must not be a photograph or hold labels."""
    levels, counts = np.unique(pixels, return_counts=True)
    if not set(levels.tolist()) <= {0, WHITE} and not is_blurred(levels, counts):
        problem = "it is a JPEG image, and not a black and white mask."
        raise InputError(problem, file=path, fix="Check the path, or save the masks as PNG.")


def read_map(stored: StoredMap) -> np.ndarray:
    """The (height, width) scores of a map, as the narrowest float from float32 up that fits."""
    decoded = decode_map(stored, ANOMALY_MAPS)
    if decoded.palette or (decoded.is_rgb and is_colored(decoded.values).any()):
        problem = "it is a picture in colour, not a map of scores."
        raise InputError(problem, file=stored.file, fix=SCORES_FIX)
    scores = decoded.values[..., 0] if decoded.is_rgb else decoded.values
    scores = squeezed(scores, ANOMALY_MAPS, stored.file, stored.record)
    check_finite(scores, stored.file, stored.record)
    if scores.dtype == np.float16:
        return scores.astype(widened_dtype("float16"))
    return scores.astype(np.promote_types(scores.dtype, np.float32), copy=False)
