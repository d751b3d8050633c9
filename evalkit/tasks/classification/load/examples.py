"""Reading each model's predictions and their truth, from one file, two files or many shards."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalkit.compute.runtime import Runtime
from evalkit.compute.spread_rows import whole
from evalkit.errors import InputError, NoExamplesError
from evalkit.io.classes.names import read_names
from evalkit.io.samples.shard_names import empty_shard_warnings
from evalkit.io.source import Source
from evalkit.tasks.base import Inputs
from evalkit.tasks.classification.load.alignment import align
from evalkit.tasks.classification.load.classes.renumbering import renumber
from evalkit.tasks.classification.load.rows.order import order_warnings
from evalkit.tasks.classification.load.rows.repeated_ids import without_repeats
from evalkit.tasks.classification.load.rows.shards import Shard, join_shards, read_shards
from evalkit.tasks.classification.load.rows.subset import chosen_examples
from evalkit.tasks.classification.load.rows.tokens import flatten_tokens
from evalkit.tasks.classification.load.sources import (
    OpenedTruth,
    open_file,
    open_truth,
    read_preds_alone,
    read_sides,
)
from evalkit.tasks.classification.load.two_files import read_two_files
from evalkit.tasks.classification.load.values import AlignedExamples, ExampleValues, StoredSide
from evalkit.tasks.classification.options import ClassifyOptions


def read_examples(
    inputs: Inputs, options: ClassifyOptions, runtime: Runtime
) -> Iterator[AlignedExamples]:
    """Yield each model's examples. Without a ground truth, the predictions' files hold it."""
    names = read_names(options.names)
    opened_truth = None if inputs.truth is None else open_truth(inputs.truth, options)
    for sources in inputs.models:
        if len(sources) > 1:
            preds, truth, warnings = _read_many_files(sources, opened_truth, options, runtime)
        elif opened_truth is None:
            preds, truth, warnings = _read_one_file(sources[0], options, with_truth=True)
        else:
            preds, truth, warnings = read_two_files(sources[0], opened_truth, inputs, options)
        assert truth is not None
        if opened_truth is not None:
            warnings = warnings + opened_truth.warnings

        are_tokens = flatten_tokens(preds, truth, options)
        if options.negate_scores:
            preds.values = _negated(preds)
        examples = align(preds, truth, names, options)
        examples = without_repeats(examples)
        examples = renumber(examples, options)
        examples = chosen_examples(examples, options)
        examples.warnings.extend(dict.fromkeys(warnings))
        if are_tokens:
            examples.notes.append("Each token is an example")
        yield examples


def _read_one_file(source: Source, options: ClassifyOptions, with_truth: bool) -> Shard:
    opened = open_file(source, options)
    if not with_truth:
        shard = read_preds_alone(opened.preds())
    elif options.pred_key and options.pred_key == options.label_key:
        problem = f"--pred-key and --label-key both name {options.pred_key}."
        raise InputError(problem, file=str(source), fix="Name the predictions' own column.")
    else:
        preds, truth = opened.both(options.label_key)
        shard = read_sides(preds, truth, options)
    return shard._replace(warnings=opened.warnings + shard.warnings)


def _read_many_files(
    sources: Sequence[Source],
    opened_truth: OpenedTruth | None,
    options: ClassifyOptions,
    runtime: Runtime,
) -> Shard:
    """Read and join the shards of one model's predictions."""
    with_truth = opened_truth is None

    def read(source: Source) -> Shard:
        try:
            return _read_one_file(source, options, with_truth)
        except NoExamplesError:  # it was written by a rank that had none
            empty = ExampleValues(str(source), np.zeros(0))
            return Shard(empty, empty if with_truth else None, empty_shard_warnings(source))

    shards = read_shards(read, sources, runtime)
    joined = join_shards(shards)
    if opened_truth is None:
        return joined
    truth = opened_truth.truth(joined.preds.columns)
    labelled = read_sides(StoredSide.of(joined.preds), truth, options)
    labelled.warnings.extend(joined.warnings)
    if not (joined.preds.ids and truth.side.ids):
        labelled.warnings.extend(order_warnings([shard.preds for shard in shards], truth.side))
    return labelled


def _negated(preds: ExampleValues) -> np.ndarray:
    if preds.is_text:
        problem = "--negate-scores needs scores, and it holds class names."
        raise InputError(problem, file=preds.path, fix="Leave it out.")
    float_type = np.promote_types(preds.values.dtype, np.float32)
    return -whole(preds.values).astype(float_type)
