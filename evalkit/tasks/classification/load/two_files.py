"""Two files, given as PREDS LABELS. A shell pattern that finds two shards or models looks alike."""

from copy import copy

from evalkit.errors import InputError, counted
from evalkit.io.samples.shard_names import missing_shard_warnings
from evalkit.io.source import Source
from evalkit.tasks.base import Inputs
from evalkit.tasks.classification.load.alignment import align
from evalkit.tasks.classification.load.rows.shards import Shard, join_shards
from evalkit.tasks.classification.load.sources import (
    ClassFolders,
    OpenedFile,
    OpenedTruth,
    open_file,
    read_sides,
)
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.warning_codes import ReportWarning, make_warning


def read_two_files(
    preds_source: Source, opened_truth: OpenedTruth, inputs: Inputs, options: ClassifyOptions
) -> Shard:
    """Read the predictions from the first file, and the truth from the second.

    If each file holds both, for different examples, they are joined as two shards instead.
    """
    truth_source = inputs.truth
    assert truth_source is not None
    is_one_file = preds_source.is_same(truth_source)
    opened_preds = open_file(preds_source, options)
    first_alone = None
    if not is_one_file:
        opened_preds.share_ids(opened_truth)
        first_alone = _read_alone(opened_preds, options)
    if first_alone and not isinstance(opened_truth, ClassFolders) and not options.label_key:
        second_alone = _read_alone(opened_truth, options)
        if second_alone and first_alone.is_apart_from(second_alone):
            joined = join_shards([first_alone, second_alone])
            joined.warnings.extend(missing_shard_warnings([preds_source, truth_source]))
            return joined

    preds = opened_preds.preds()
    truth = opened_truth.truth(preds.side.columns)
    labelled = read_sides(preds, truth, options)
    labelled.warnings.extend(opened_preds.warnings)
    if is_one_file or inputs.truth_is_named:
        return labelled
    if opened_truth.holds_preds and not options.label_key:
        labelled.warnings.append(_two_models_warning(preds_source, truth_source))
    elif first_alone:
        count = _count_differing_labels(first_alone, labelled)
        if count:
            labelled.warnings.append(_other_labels_warning(preds_source, truth_source, count))
    return labelled


def _read_alone(opened: OpenedFile, options: ClassifyOptions) -> Shard | None:
    """Read both sides from one file. Return None if it does not hold both."""
    if not opened.holds_both:
        return None
    try:
        preds, truth = opened.both(label_key=None)
        return read_sides(preds, truth, options)
    except InputError:
        return None


def _count_differing_labels(first_alone: Shard, labelled: Shard) -> int:
    """Count the rows in which the first file's labels are not the truth; 0 if that is unclear."""
    assert first_alone.truth is not None
    assert labelled.truth is not None
    if first_alone.truth.read_from and first_alone.truth.read_from == labelled.preds.read_from:
        return 0  # that column is the prediction
    try:
        aligned = align(copy(first_alone.truth), copy(labelled.truth), {}, ClassifyOptions())
    except InputError:
        return 0
    sides = [side.reshape(len(side), -1) for side in (aligned.preds, aligned.truth)]
    if sides[0].shape[1] != sides[1].shape[1]:  # one side is one-hot
        sides = [side.argmax(axis=1)[:, None] if side.shape[1] > 1 else side for side in sides]
    first_labels, true_labels = sides
    if first_labels.shape != true_labels.shape:
        return 0
    return int((first_labels != true_labels).any(axis=1).sum())


def _two_models_warning(preds: Source, truth: Source) -> ReportWarning:
    message = (
        f"{preds} and {truth} each hold predictions, so the second may not be the "
        "ground truth. To compare two models, pass --models, or give one "
        f"as --baseline. If {truth} is the truth, give it with --labels. If they are two "
        "shards, save ids in them."
    )
    return make_warning("two_sets_of_labels", message)


def _other_labels_warning(preds: Source, truth: Source, count: int) -> ReportWarning:
    message = (
        f"{preds} holds labels too, and they differ from those of {truth} in "
        f"{counted(count, 'row')}. Check that both files describe the same examples, in the "
        f"same order. If {truth} has the right labels, give it with --labels."
    )
    return make_warning("two_sets_of_labels", message)
