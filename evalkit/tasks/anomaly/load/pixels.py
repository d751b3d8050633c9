"""One mask or anomaly map, from a file or from a slice of a tensor."""

from typing import Any

import numpy as np

from evalkit.compute.score_kinds import check_finite, is_whole
from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.io import tensors
from evalkit.io.images.decoding import check_alpha, decode_label_image
from evalkit.io.images.pairing import LOSSY
from evalkit.io.source import Source
from evalkit.maps.soft_masks import WHITE, is_blurred

MASK_KEYS = ("gt_mask", "gt_masks", "mask", "masks")
MAP_KEYS = ("anomaly_map", "anomaly_maps", "map", "maps")
SCORES_FIX = "Save the scores themselves, as .npy or float TIFF."


def stored_entry(source: Source, key: str | None, is_mask: bool) -> Any:
    loaded = tensors.by_name(tensors.load(source))
    if key is None and isinstance(loaded, dict):
        usual = [name for name in loaded if name.lower() in (MASK_KEYS if is_mask else MAP_KEYS)]
        key = usual[0] if len(usual) == 1 else None
    return tensors.pick(loaded, str(source), labels=is_mask, key=key, both=False)


def read_mask(path: str) -> np.ndarray:
    if Source(path).kind != "image":
        return checked_mask(tensors.as_array(stored_entry(Source(path), None, True), path), path)
    pixels, _, _ = decode_label_image(path, lossy=path.lower().endswith(LOSSY))
    if path.lower().endswith(LOSSY):
        return _black_and_white(pixels, path)
    if pixels.ndim == 2:
        return checked_mask(pixels, path)
    has_alpha = pixels.shape[2] in (2, 4)
    grey = (pixels[..., :-1] if has_alpha else pixels).max(axis=2)
    if has_alpha:
        check_alpha(grey, pixels[..., -1], path)
    return grey


def _black_and_white(pixels: np.ndarray, path: str) -> np.ndarray:
    """A JPEG mask, which must not be a photograph or hold labels."""
    levels, counts = np.unique(pixels, return_counts=True)
    if not set(levels.tolist()) <= {0, WHITE} and not is_blurred(levels, counts):
        problem = "it is a JPEG image, and not a black and white mask."
        raise InputError(problem, file=path, fix="Check the path, or save the masks as PNG.")
    return pixels


def read_map(path: str) -> np.ndarray:
    if Source(path).kind != "image":
        return checked_map(tensors.as_array(stored_entry(Source(path), None, False), path), path)
    pixels, _, palette = decode_label_image(path)
    colours = pixels[..., : 1 if pixels.shape[2] == 2 else 3] if pixels.ndim == 3 else None
    if palette or (colours is not None and (colours != colours[..., :1]).any()):
        raise InputError(
            "it is a picture in colour, not a map of scores.", file=path, fix=SCORES_FIX
        )
    return checked_map(pixels if colours is None else colours[..., 0], path)


def checked_mask(values: np.ndarray, file: str, record: str = "") -> np.ndarray:
    values = _one_channel(values, file, record)
    if not is_whole(values) or (values.dtype.kind in "if" and values.min() < 0):
        problem = "a mask holds 0 for good pixels and positive whole numbers for defects."
        fix = f"Resize masks only with nearest-neighbour interpolation. {TRUTH_FIRST}"
        raise InputError(problem, file=file, record=record, fix=fix)
    return values


def checked_map(values: np.ndarray, file: str, record: str = "") -> np.ndarray:
    """As the narrowest float that holds its values, from float32 up."""
    values = _one_channel(values, file, record)
    check_finite(values, file, record)
    return values.astype(np.promote_types(values.dtype, np.float32), copy=False)


def _one_channel(values: np.ndarray, file: str, record: str) -> np.ndarray:
    shape = values.shape
    while values.ndim > 2 and 1 in (values.shape[0], values.shape[-1]):
        values = values[0] if values.shape[0] == 1 else values[..., 0]
    if values.ndim != 2 or not values.size:
        fix = "An image has one value for each pixel: (height, width)."
        raise InputError(f"its shape is {shape}.", file=file, record=record, fix=fix)
    return np.asarray(values)
