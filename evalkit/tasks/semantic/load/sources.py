"""Ground truth and predictions for label maps, from folders, images or tensors."""

from collections.abc import Generator

from msgspec.structs import replace

from evalkit.analysis.class_warnings import sides_note
from evalkit.compute.score_kinds import is_float
from evalkit.errors import InputError, counted, short_list
from evalkit.io.classes.indices import NumberedClasses
from evalkit.io.classes.names import read_names, renaming_warnings
from evalkit.io.classes.table import Classes
from evalkit.io.kinds import ARRAY_KINDS
from evalkit.io.source import Source
from evalkit.tasks.base import Inputs
from evalkit.tasks.semantic.data import LabelMap, LabelMaps
from evalkit.tasks.semantic.load.arrays import (
    ValueRange,
    channel_count,
    decide,
    read_stack,
)
from evalkit.tasks.semantic.load.files import FileTruth
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.warning_codes import make_warning


def read_label_maps(inputs: Inputs, options: SemanticOptions) -> Generator[LabelMaps, None, None]:
    """For each model."""
    assert inputs.truth is not None
    truth = inputs.truth
    if isinstance(truth.value, LabelMaps):  # an accumulator's
        yield _with_classes(truth.value, options)
        return
    reader = (_TensorTruth if truth.kind in ARRAY_KINDS else FileTruth)(truth, options)
    for predictions in inputs.models:
        for source in predictions:
            if (kind := _kind(source)) != _kind(truth):
                raise InputError(
                    f"{truth.path} and {source.path} are of different kinds ({_kind(truth)} and "
                    f"{kind}).",
                    fix="Give two folders of label maps, two tensor files, or two COCO files.",
                )
        maps = reader.pair(predictions)
        # Scores cannot be mistaken for the ground truth, but labels can.
        sides = (
            [] if maps.channels else [sides_note(truth.path, short_list(predictions, 2), "first")]
        )
        yield _with_classes(replace(maps, notes=[*maps.notes, *sides]), options)


def _with_classes(maps: LabelMaps, options: SemanticOptions) -> LabelMaps:
    given, pred_names = read_names(options.names), read_names(options.pred_names, "--pred-names")
    renamed = renaming_warnings(maps.names, given) if Classes.of(maps.names).are_named else []
    maps = replace(maps, names=given or maps.names, warnings=[*maps.warnings, *renamed])
    if not pred_names and not options.class_map:
        return maps
    numbering = NumberedClasses.of(options.class_map, maps.names, pred_names)
    return replace(maps, names=numbering.names, numbering=numbering)


def _kind(source: Source) -> str:
    return "array" if source.kind in ARRAY_KINDS else source.kind


class _TensorTruth:
    def __init__(self, source: Source, options: SemanticOptions) -> None:
        self.path, self.options = str(source), options
        self.images = read_stack(source, options.label_key, options.says_volumes)

    def pair(self, predictions: list[Source]) -> LabelMaps:
        true, name, options = self.images, short_list(predictions, 2), self.options
        volumes = true[0].ndim == 3
        predicted = [
            LabelMap(values, str(source), f"image [{number}]")
            for source in predictions
            for number, values in enumerate(
                read_stack(source, options.pred_key, volumes, len(true))
            )
        ]
        if len(true) != len(predicted):
            raise InputError(
                f"{self.path} holds {counted(len(true), 'image')} and {name} {len(predicted):,}.",
                fix="Both need the same images in the same order, along their first axis.",
            )
        channels = channel_count(predicted[0].values, true[0].shape)
        real = [
            image.values
            for image in predicted
            if not channels and (is_float(image.values) or options.scores)
        ]
        decided = decide(
            channels, list(map(ValueRange.of, real)), options.threshold, options.scores
        )
        decided = decided._replace(volumes=volumes)

        def load(number: int) -> tuple[LabelMap, LabelMap]:
            labels = LabelMap(true[number], self.path, f"image [{number}]")
            return decided.apply(labels, predicted[number])

        message = f"The images of {name} were paired with {self.path} in that order."
        warnings = [make_warning("joined_by_order", message, False)] if len(predictions) > 1 else []
        numbers = [str(n) for n in range(len(true))]
        return LabelMaps(
            numbers, load, decided.notes, {}, decided.channels, False, warnings, volumes=volumes
        )
