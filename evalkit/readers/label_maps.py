"""Truth and predictions for semantic segmentation, from two folders, images or tensor files."""

import os

import numpy as np
from msgspec import Struct

from evalkit.core.errors import TRUTH_FIRST, InputError, counted
from evalkit.core.label_maps import LabelMap, LabelMaps
from evalkit.core.scores import is_whole
from evalkit.readers.colours import read_colours
from evalkit.readers.kinds import kind_of
from evalkit.readers.label_images import read_label_image
from evalkit.readers.label_tensors import foreground_cutoff, read_stack
from evalkit.readers.names import read_names
from evalkit.readers.pairing import list_images, pair_by_name


class Reading(Struct, frozen=True, kw_only=True):
    """The options that say how to read label maps."""

    names: str | None = None
    colors: str | None = None
    truth_suffix: str | None = None
    pred_suffix: str | None = None
    label_key: str | None = None
    pred_key: str | None = None
    threshold: float | None = None


APPLIES_TO = {
    "colors": ("folder", "image"),
    "truth_suffix": ("folder",),
    "pred_suffix": ("folder",),
    "label_key": ("array",),
    "pred_key": ("array",),
    "threshold": ("array",),
}


def read_label_maps(truth: str, predictions: str, reading: Reading) -> LabelMaps:
    kind = kind_of(truth)
    if kind_of(predictions) != kind:
        raise InputError(
            f"{truth} and {predictions} are of different kinds ({kind} and "
            f"{kind_of(predictions)}).",
            fix="Give two folders of PNGs, two tensor files, or two COCO files.",
        )
    for name, kinds in APPLIES_TO.items():
        if getattr(reading, name) is not None and kind not in kinds:
            option = "--" + name.replace("_", "-")
            raise InputError(f"{option} does not apply to {kind}s.", fix="Leave it out.")
    names = {} if reading.names is None else read_names(reading.names)
    read = _from_tensors if kind == "array" else _from_images
    return read(truth, predictions, reading, names)


def _from_images(
    truth: str, predictions: str, reading: Reading, names: dict[int, str]
) -> LabelMaps:
    colours = None if reading.colors is None else read_colours(reading.colors)
    images, files, notes = [os.path.basename(truth)], [(truth, predictions)], []
    if os.path.isdir(truth):
        listed = (
            list_images(truth, reading.truth_suffix),
            list_images(predictions, reading.pred_suffix),
        )
        pairs = pair_by_name(
            *listed, (truth, predictions), (reading.truth_suffix, reading.pred_suffix)
        )
        images = [ours for ours, _ in pairs]
        files = [(os.path.join(truth, a), os.path.join(predictions, b)) for a, b in pairs]
        if pairs[0][0] != pairs[0][1]:
            notes.append(f"Paired by name, as {pairs[0][0]} with {pairs[0][1]}")

    def load(number: int) -> tuple[LabelMap, LabelMap]:
        true, predicted = (
            LabelMap(read_label_image(path, colours), path) for path in files[number]
        )
        return true, predicted

    return LabelMaps(images, load, notes, names or (colours.names if colours else {}))


def _from_tensors(
    truth: str, predictions: str, reading: Reading, names: dict[int, str]
) -> LabelMaps:
    true = read_stack(truth, reading.label_key)
    predicted = read_stack(predictions, reading.pred_key, len(true))
    if len(true) != len(predicted):
        raise InputError(
            f"{truth} holds {counted(len(true), 'image')} and {predictions} {len(predicted):,}.",
            fix="Both need the same images in the same order, along their first axis.",
        )
    channels = len(predicted[0]) if predicted[0].ndim == 3 else None
    notes = [f"Read as scores for {channels} classes; the top score decides"] if channels else []
    foreground = foreground_cutoff(predicted, reading.threshold)
    if foreground:
        channels, notes = 2, [foreground[1]]
    elif reading.threshold is not None:
        raise InputError("--threshold needs one score for each pixel.", fix="Leave it out.")

    def load(number: int) -> tuple[LabelMap, LabelMap]:
        place, values = f"image [{number}]", predicted[number]
        for array, file in ((true[number], truth), (values, predictions)):
            if array.dtype.kind == "f" and not np.isfinite([array.min(), array.max()]).all():
                fix = "Find where they arise: float16 overflows at 65,504."
                raise InputError("it holds NaN or infinity.", file=file, record=place, fix=fix)
        if not is_whole(true[number]):
            fix = f"{TRUTH_FIRST} Resize labels by nearest only."
            raise InputError("its labels are not whole numbers.", file=truth, record=place, fix=fix)
        values = values >= foreground[0] if foreground else values
        return LabelMap(true[number], truth, place), LabelMap(values, predictions, place)

    return LabelMaps([str(n) for n in range(len(true))], load, notes, names, channels, False)
