"""Ground truth and predictions for label maps, from folders, images or tensors."""

from collections.abc import Generator

from msgspec.structs import replace

from evalkit.analysis.class_warnings import sides_note
from evalkit.errors import InputError, short_list
from evalkit.io.classes.indices import NumberedClasses, are_numbered_alike
from evalkit.io.classes.names import read_names, renaming_warnings
from evalkit.io.classes.table import Classes
from evalkit.io.kinds import ARRAY_KINDS
from evalkit.io.source import Source
from evalkit.report.provenance import read_folder_record
from evalkit.tasks.base import Inputs
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.load.files import FileTruth
from evalkit.tasks.semantic.load.instances import as_instances
from evalkit.tasks.semantic.load.stacks import ChannelTensorTruth, TensorTruth
from evalkit.tasks.semantic.options import SemanticOptions


def read_label_maps(inputs: Inputs, options: SemanticOptions) -> Generator[LabelMaps, None, None]:
    """The label maps of each model in turn."""
    source = inputs.truth
    assert source is not None
    if isinstance(source.value, LabelMaps):  # an accumulator's
        yield _with_classes(source.value, options, {})
        return
    truth = _open_truth(source, options)
    for predictions in inputs.models:
        for shard in predictions:
            _check_same_kind(source, shard)
        maps = truth.pair(predictions)
        if not maps.channels:  # scores cannot be mistaken for the ground truth, but labels can
            note = sides_note(source.path, short_list(predictions, 2), "first")
            maps = replace(maps, notes=[*maps.notes, note])
        maps = replace(maps, names=maps.names or _recorded_names(source))
        yield _with_classes(maps, options, _recorded_names(predictions[0]))


def _open_truth(
    source: Source, options: SemanticOptions
) -> FileTruth | TensorTruth | ChannelTensorTruth:
    if source.kind not in ARRAY_KINDS:
        return FileTruth(source, options)
    if options.classes_overlap:
        return ChannelTensorTruth(source, options)
    return TensorTruth(source, options)


def _check_same_kind(truth: Source, preds: Source) -> None:
    truth_kind = _kind(truth)
    pred_kind = _kind(preds)
    if truth_kind != pred_kind:
        raise InputError(
            f"{truth.path} and {preds.path} are of different kinds ({truth_kind} and {pred_kind}).",
            fix="Give two folders of label maps, two tensor files, or two COCO files.",
        )


def _kind(source: Source) -> str:
    return "array" if source.kind in ARRAY_KINDS else source.kind


def _recorded_names(source: Source) -> dict[int, str]:
    """The model's class names, if `predict` wrote this folder."""
    record = read_folder_record(source)
    return record.names if record else {}


def _with_classes(
    maps: LabelMaps, options: SemanticOptions, model_names: dict[int, str]
) -> LabelMaps:
    """The maps with the names and the numbering that the options give their classes.

    `model_names` serve where no option says how the predicted classes are numbered.
    """
    if options.regions:
        return replace(maps, names=dict(enumerate(options.regions.labels)))
    given_names = read_names(options.names)
    if options.instance_ids:
        return as_instances(maps, given_names, options)
    pred_names = read_names(options.pred_names, "--pred-names")
    warnings = list(maps.warnings)
    if Classes.of(maps.names).are_named:
        warnings += renaming_warnings(maps.names, given_names)
    maps = replace(maps, names=given_names or maps.names, warnings=warnings)
    if not pred_names and not options.class_map:
        if not Classes.of(maps.names).are_named:
            return replace(maps, names=maps.names | model_names) if model_names else maps
        if not model_names or are_numbered_alike(maps.names, model_names):
            return maps
        if maps.layers:
            problem = f"the model's channels are {short_list(list(model_names.values()))}."
            raise InputError(problem, file="--names", fix="Give both sides the same channels.")
        pred_names = model_names
    numbering = NumberedClasses.of(options.class_map, maps.names, pred_names)
    return replace(maps, names=numbering.names, numbering=numbering)
