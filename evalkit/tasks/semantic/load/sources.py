"""Truth and predictions for semantic segmentation, from two folders, images or tensor files."""

import os
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from evalkit.analysis.class_warnings import sides_note
from evalkit.compute.score_kinds import is_float
from evalkit.errors import InputError, counted, short_list
from evalkit.io.class_names import Names, read_names
from evalkit.io.images.pairing import list_images, pair_by_name
from evalkit.io.recognition import kind_of
from evalkit.io.repeats import repeat_warning
from evalkit.io.sources import Source
from evalkit.tasks.semantic.data import LabelMap, LabelMaps
from evalkit.tasks.semantic.load import arrays
from evalkit.tasks.semantic.load.arrays import ValueRange, read_stack
from evalkit.tasks.semantic.load.color_table import read_color_table
from evalkit.tasks.semantic.load.images import palette_warnings, read_label_image
from evalkit.warning_codes import make_warning


class MapReading(Struct, frozen=True, kw_only=True):
    """The options that say how to read label maps."""

    names: Names | None = None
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


def read_label_maps(truth: Source, predictions: Sequence[Source], reading: MapReading) -> LabelMaps:
    kind = kind_of(truth)
    for source in predictions:
        if kind_of(source) != kind:
            raise InputError(
                f"{truth} and {source} are of different kinds ({kind} and {kind_of(source)}).",
                fix="Give two folders of PNGs, two tensor files, or two COCO files.",
            )
    for name, kinds in APPLIES_TO.items():
        if getattr(reading, name) is not None and kind not in kinds:
            option = "--" + name.replace("_", "-")
            raise InputError(f"{option} does not apply to {kind}s.", fix="Leave it out.")
    names = {} if reading.names is None else read_names(reading.names)
    if kind == "array":
        maps = _from_tensors(truth, predictions, reading, names)
    else:
        maps = _from_images(str(truth), list(map(str, predictions)), reading, names)
    if maps.channels:  # scores cannot be mistaken for the truth
        return maps
    return replace(
        maps, notes=[*maps.notes, sides_note(str(truth), short_list(predictions, 2), "first")]
    )


def _from_images(
    truth: str, predictions: list[str], reading: MapReading, names: dict[int, str]
) -> LabelMaps:
    colours = None if reading.colors is None else read_color_table(reading.colors)
    images, files, notes, warnings = [os.path.basename(truth)], [(truth, predictions[0])], [], []
    if os.path.isdir(truth):
        folder_of: dict[str, str] = {}
        listed = [(f, name) for f in predictions for name in list_images(f, reading.pred_suffix)]
        for folder, name in listed:
            folder_of.setdefault(name, folder)
        if repeats := len(listed) - len(folder_of):
            warnings.append(repeat_warning(repeats, "image", len(predictions)))
        pairs = pair_by_name(
            list_images(truth, reading.truth_suffix),
            sorted(folder_of),
            (truth, short_list(predictions, 2)),
            (reading.truth_suffix, reading.pred_suffix),
        )
        images = [ours for ours, _ in pairs]
        files = [(os.path.join(truth, a), os.path.join(folder_of[b], b)) for a, b in pairs]
        if pairs[0][0] != pairs[0][1]:
            notes.append(f"Paired by name, as {pairs[0][0]} with {pairs[0][1]}")
    elif len(predictions) > 1:
        raise InputError("it is one image, and there are several predictions.", file=truth)
    if colours is None:
        warnings += palette_warnings(*files[0])

    def load(number: int) -> tuple[LabelMap, LabelMap]:
        true, predicted = (
            LabelMap(read_label_image(path, colours), path) for path in files[number]
        )
        return true, predicted

    names = names or (colours.names if colours else {})
    return LabelMaps(images, load, notes, names, warnings=warnings)


def _from_tensors(
    truth: Source, predictions: Sequence[Source], reading: MapReading, names: dict[int, str]
) -> LabelMaps:
    true, name = read_stack(truth, reading.label_key), short_list(predictions, 2)
    predicted = [
        LabelMap(values, str(source), f"image [{number}]")
        for source in predictions
        for number, values in enumerate(read_stack(source, reading.pred_key, len(true)))
    ]
    if len(true) != len(predicted):
        raise InputError(
            f"{truth} holds {counted(len(true), 'image')} and {name} {len(predicted):,}.",
            fix="Both need the same images in the same order, along their first axis.",
        )
    if len({image.values.shape[:-2] for image in predicted}) > 1:
        problem = "its images differ in their number of channels."
        raise InputError(problem, file=name, fix=arrays.SHAPES)
    channels = len(predicted[0].values) if predicted[0].values.ndim == 3 else None
    real = [image.values for image in predicted if not channels and is_float(image.values)]
    decided = arrays.decide(channels, list(map(ValueRange.of, real)), reading.threshold)

    def load(number: int) -> tuple[LabelMap, LabelMap]:
        labels, guess = LabelMap(true[number], str(truth), f"image [{number}]"), predicted[number]
        arrays.check_values(labels, guess)
        if decided.cutoff is not None:
            guess = replace(guess, values=guess.values >= decided.cutoff)
        return labels, guess

    in_order = f"The images of {name} were paired with {truth} in that order."
    warnings = [make_warning("joined_by_order", in_order)] * (len(predictions) > 1)
    numbers = [str(n) for n in range(len(true))]
    return LabelMaps(numbers, load, decided.notes, names, decided.channels, False, warnings)
