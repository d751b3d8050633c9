"""Ground truth and predictions for label maps, from folders, images or tensors."""

import os
from collections.abc import Generator

from msgspec.structs import replace

from evalkit.analysis.class_warnings import sides_note
from evalkit.compute.score_kinds import is_float
from evalkit.errors import InputError, counted, short_list
from evalkit.io.class_names import read_names
from evalkit.io.images.pairing import list_images, pair_by_name
from evalkit.io.recognition import ARRAY_KINDS, Probe
from evalkit.io.repeats import first_occurrences
from evalkit.io.sources import Source
from evalkit.tasks.base import Inputs
from evalkit.tasks.semantic.data import LabelMap, LabelMaps
from evalkit.tasks.semantic.load.arrays import SHAPES, ValueRange, check_values, decide, read_stack
from evalkit.tasks.semantic.load.color_table import read_color_table
from evalkit.tasks.semantic.load.images import palette_warnings, read_label_image
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.warning_codes import ReportWarning, make_warning


def read_label_maps(inputs: Inputs, options: SemanticOptions) -> Generator[LabelMaps, None, None]:
    """For each model."""
    assert inputs.truth is not None
    truth, names = Probe(inputs.truth), read_names(options.names)
    if isinstance(truth.value, LabelMaps):  # an accumulator's
        yield replace(truth.value, names=names)
        return
    reader = (_TensorTruth if truth.kind in ARRAY_KINDS else _ImageTruth)(truth.source, options)
    for predictions in inputs.models:
        for probe in map(Probe, predictions):
            if (kind := _kind(probe)) != _kind(truth):
                raise InputError(
                    f"{truth.path} and {probe.path} are of different kinds ({_kind(truth)} and "
                    f"{kind}).",
                    fix="Give two folders of PNGs, two tensor files, or two COCO files.",
                )
        maps = reader.pair(predictions)
        # Scores cannot be mistaken for the ground truth, but labels can.
        sides = (
            [] if maps.channels else [sides_note(truth.path, short_list(predictions, 2), "first")]
        )
        yield replace(maps, notes=[*maps.notes, *sides], names=names or maps.names)


def _kind(probe: Probe) -> str:
    return "array" if probe.kind in ARRAY_KINDS else probe.kind


class _ImageTruth:
    def __init__(self, source: Source, options: SemanticOptions) -> None:
        self.path, self.options = str(source), options
        self.colors = None if options.colors is None else read_color_table(options.colors)
        self.files = (
            list_images(self.path, options.truth_suffix) if os.path.isdir(self.path) else []
        )

    def pair(self, predictions: list[Source]) -> LabelMaps:
        folders, options = list(map(str, predictions)), self.options
        images, files, notes = [os.path.basename(self.path)], [(self.path, folders[0])], []
        warnings: list[ReportWarning] = []
        if self.files:
            listed = [(name, f) for f in folders for name in list_images(f, options.pred_suffix)]
            rows, warnings = first_occurrences([name for name, _ in listed], "image", len(folders))
            folder_of = dict(listed[row] for row in rows)
            sides, suffixes = (
                (self.path, short_list(folders, 2)),
                (options.truth_suffix, options.pred_suffix),
            )
            pairs = pair_by_name(self.files, sorted(folder_of), sides, suffixes)
            images = [ours for ours, _ in pairs]
            files = [(os.path.join(self.path, a), os.path.join(folder_of[b], b)) for a, b in pairs]
            if pairs[0][0] != pairs[0][1]:
                notes.append(f"Paired by name, as {pairs[0][0]} with {pairs[0][1]}")
        elif len(folders) > 1:
            raise InputError("it is one image, and there are several predictions.", file=self.path)
        if self.colors is None:
            warnings += palette_warnings(*files[0])

        def load(number: int) -> tuple[LabelMap, LabelMap]:
            true, predicted = (LabelMap(read_label_image(p, self.colors), p) for p in files[number])
            return true, predicted

        return LabelMaps(
            images, load, notes, self.colors.names if self.colors else {}, warnings=warnings
        )


class _TensorTruth:
    def __init__(self, source: Source, options: SemanticOptions) -> None:
        self.path, self.options = str(source), options
        self.images = read_stack(source, options.label_key)

    def pair(self, predictions: list[Source]) -> LabelMaps:
        true, name = self.images, short_list(predictions, 2)
        predicted = [
            LabelMap(values, str(source), f"image [{number}]")
            for source in predictions
            for number, values in enumerate(read_stack(source, self.options.pred_key, len(true)))
        ]
        if len(true) != len(predicted):
            raise InputError(
                f"{self.path} holds {counted(len(true), 'image')} and {name} {len(predicted):,}.",
                fix="Both need the same images in the same order, along their first axis.",
            )
        if len({image.values.shape[:-2] for image in predicted}) > 1:
            raise InputError(
                "its images differ in their number of channels.", file=name, fix=SHAPES
            )
        channels = len(predicted[0].values) if predicted[0].values.ndim == 3 else None
        real = [image.values for image in predicted if not channels and is_float(image.values)]
        decided = decide(channels, list(map(ValueRange.of, real)), self.options.threshold)

        def load(number: int) -> tuple[LabelMap, LabelMap]:
            labels, guess = (
                LabelMap(true[number], self.path, f"image [{number}]"),
                predicted[number],
            )
            check_values(labels, guess)
            if decided.cutoff is not None:
                guess = replace(guess, values=guess.values >= decided.cutoff)
            return labels, guess

        message = f"The images of {name} were paired with {self.path} in that order."
        warnings = [make_warning("joined_by_order", message)] if len(predictions) > 1 else []
        numbers = [str(n) for n in range(len(true))]
        return LabelMaps(numbers, load, decided.notes, {}, decided.channels, False, warnings)
