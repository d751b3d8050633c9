"""The decisions and the scores of two classifiers, side by side."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.agreement.classes import JoinedClasses, join_side_classes, numbering_doubts
from evalkit.analysis.agreement.outcomes import (
    NOTHING,
    AgreementOutcomes,
    Decisions,
    ScoreDifferences,
)
from evalkit.analysis.samples import SampleKeys
from evalkit.compute.arrays import even_blocks
from evalkit.compute.backend import NumpyBackend
from evalkit.compute.runtime import Runtime
from evalkit.compute.score_kinds import within_unit_range
from evalkit.errors import InputError, counted
from evalkit.io.classes.names import read_names
from evalkit.io.classes.table import Classes
from evalkit.io.names import class_keys, sample_keys
from evalkit.options.values import ByClass
from evalkit.report.fingerprint import BY_ID, Fingerprint
from evalkit.report.hashing import digest
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.diff.options import ClassifierDiffOptions
from evalkit.tasks.classification.diff.reading import ModelOutputs
from evalkit.tasks.classification.diff.sides import ClassifierSide, interpret_sides
from evalkit.tasks.classification.load.classes.positive import positive_by_name
from evalkit.tasks.classification.scoring.outcomes import find_outcomes
from evalkit.tasks.diffing import map_of_other

SCORES_AT_ONCE = 1 << 20
KIND_NOUNS = {
    "logits": "logits",
    "probabilities": "probabilities",
    "raw": "raw scores",
    "indices": "classes",
}


class DecidedSide:
    """One model's decisions and scores, by the positions of both sides' classes."""

    def __init__(
        self,
        side: ClassifierSide,
        positions: np.ndarray,
        classes: Classes,
        options: ClassifierDiffOptions,
        runtime: Runtime,
    ) -> None:
        """`positions` has the place in `classes` of each of the side's classes."""
        self.kind = side.kind
        self._class_count = len(classes)
        self._values = side.values
        values = side.values
        if side.kind == "indices":
            self.decisions = positions[values]
            return
        if values.ndim == 2 and (np.diff(positions) < 0).any():
            # A tie goes to the first column, so both sides need their columns in one order.
            order = np.argsort(positions)
            values = values[:, order]
            positions = positions[order]
        self._positions = positions

        # These are the decisions that `classify` makes. They do not depend on the labels.
        data = _without_labels(side, values, classes.select(positions.tolist()), options)
        outcomes = find_outcomes(runtime.xp, data, options.for_one_side(), runtime)
        assert outcomes.keys is not None
        self._keys = outcomes.keys
        if options.multilabel:
            self.decisions = np.zeros((len(values), len(classes)), bool)
            self.decisions[:, positions] = outcomes.decisions
        else:
            self.decisions = positions[outcomes.decisions]

    @property
    def is_like_probabilities(self) -> bool:
        """Raw scores from 0 to 1 may be probabilities that were rounded coarsely."""
        if self.kind == "raw":
            return within_unit_range(self._values.min(), self._values.max())
        return self.kind == "probabilities"

    def scores(self, rows: slice) -> np.ndarray:
        """(rows, classes) probabilities, or raw scores. A class that this side lacks has 0."""
        keys = self._keys.local_columns(NumpyBackend(), slice(None), rows).T
        scores = np.zeros((len(keys), self._class_count))
        if self._keys.is_raw:
            scores[:, self._positions] = keys
        else:
            scores[:, self._positions] = self._keys.probability(keys, np.arange(keys.shape[1]))
        return scores


def _without_labels(
    side: ClassifierSide, values: np.ndarray, classes: Classes, options: ClassifierDiffOptions
) -> ClassificationData:
    """One side as the input of `classify`, with placeholders for the labels."""
    has_thresholds = options.threshold != ByClass()
    if side.kind == "raw" and (options.multilabel or values.ndim == 1) and not has_thresholds:
        problem = "it holds raw scores, which have no default threshold."
        raise InputError(
            problem, file=side.classes.path, fix="Pass --threshold or --scores logits."
        )
    data = ClassificationData(
        kind="binary" if len(classes) == 2 else "multiclass",
        score_kind=side.kind,
        classes=classes,
        truth=np.zeros(len(values), np.int64),
        preds=values,
    )
    if options.multilabel:
        return replace(data, kind="multilabel", truth=np.zeros(values.shape, bool))
    if options.threshold.overall is None:
        return data
    if data.kind == "multiclass":
        problem = "a multi-class model predicts its highest score, so one --threshold cannot apply."
        raise InputError(problem, fix="Write --threshold CLASS=VALUE, or pass --multilabel.")
    if options.positive is not None:
        return replace(data, positive=classes.find(options.positive, "--positive"))
    if side.classes.has_names and values.ndim == 2:
        return replace(data, positive=positive_by_name(classes.names))
    return replace(data, positive=classes.ids.index(1) if 1 in classes.ids else 1)


def compare_classifiers(
    reference_outputs: ModelOutputs,
    other_outputs: ModelOutputs,
    options: ClassifierDiffOptions,
    runtime: Runtime,
) -> AgreementOutcomes:
    """Compare two models whose rows are in one order."""
    names = read_names(options.names)
    reference_side, other_side = interpret_sides(
        reference_outputs.side, other_outputs.side, names, options
    )
    join = _join_classes(reference_side, other_side, names, options)
    classes = join.classes
    reference_positions = np.arange(len(reference_side.classes.table))
    reference = DecidedSide(reference_side, reference_positions, classes, options, runtime)
    other = DecidedSide(other_side, join.other_positions, classes, options, runtime)
    if options.threshold != ByClass() and reference.kind == other.kind == "indices":
        raise InputError("--threshold needs scores, and both hold classes.", fix="Leave it out.")

    decisions = Decisions.joined(
        _decisions(reference, other, is_reference=True),
        _decisions(other, reference, is_reference=False),
    )
    count = len(reference.decisions)
    differences = None
    if _have_comparable_scores(reference, other):
        decisions, differences = _with_scores(decisions, reference, other, len(classes))
    differs = (reference.decisions != other.decisions).reshape(count, -1).any(axis=1)

    keys = _sample_keys(reference_outputs, other_outputs)
    settings = {
        "kind": "multilabel" if options.multilabel else "classes",
        "threshold": options.threshold.overall,
        "class_thresholds": dict(options.threshold.classes),
    }
    outcomes = AgreementOutcomes(
        title="classifiers",
        unit="example",
        keys=keys,
        classes=classes,
        decisions=decisions,
        units=np.ones(count, np.int64),
        disagreements=differs.astype(np.int64),
        score_differences=differences,
        are_probabilities={reference.kind, other.kind} <= {"logits", "probabilities"},
        settings=settings,
        fingerprint=_fingerprint(reference, reference_side, keys, settings),
        notes=_notes(reference, other, options),
        warnings=[
            *reference_outputs.warnings,
            *other_outputs.warnings,
            *reference_side.warnings,
            *other_side.warnings,
            *join.warnings,
        ],
    )
    if join.is_by_number and not options.multilabel:
        outcomes.warnings.extend(numbering_doubts(outcomes))
    return outcomes


def _join_classes(
    reference: ClassifierSide,
    other: ClassifierSide,
    names: dict[int, str],
    options: ClassifierDiffOptions,
) -> JoinedClasses:
    other_names = read_names(options.pred_names, "--pred-names")
    class_map = map_of_other(options.class_map)
    join = join_side_classes(reference.classes, other.classes, names, other_names, class_map)
    positions = join.other_positions
    if other.kind != "indices" and len(np.unique(positions)) < len(positions):
        problem = "--class-map gives two columns of scores one class."
        raise InputError(problem, fix="Give each its own, or save the predicted classes.")
    if join.is_by_number and join.warnings:  # one side has numbers that the other lacks
        sizes = [
            f"{side.classes.path} has {counted(len(side.classes.table), 'class')}, from "
            f"{min(side.classes.table.ids)} to {max(side.classes.table.ids)}"
            for side in (reference, other)
        ]
        raise InputError(
            f"{', and '.join(sizes)}. Without names, it is not clear which are the same.",
            fix="Pass --names and --pred-names, or --class-map. A shift of 0 keeps the numbers.",
        )
    return join


def _decisions(side: DecidedSide, opposite: DecidedSide, is_reference: bool) -> Decisions:
    """The rows of one side: one for each example, or for each of its labels."""
    if side.decisions.ndim == 1:
        sample = np.arange(len(side.decisions))
        label = side.decisions
        opposite_label = opposite.decisions
    else:
        sample, label = np.nonzero(side.decisions)
        opposite_label = np.where(opposite.decisions[sample, label], label, NOTHING)
    rows = len(sample)
    return Decisions(
        sample, np.full(rows, is_reference), label, opposite_label, np.ones(rows, np.int64)
    )


def _have_comparable_scores(reference: DecidedSide, other: DecidedSide) -> bool:
    """Logits are turned into probabilities. Raw scores compare only with their like."""
    kinds = {reference.kind, other.kind}
    if "indices" in kinds:
        return False
    if "raw" not in kinds:
        return True
    if reference.is_like_probabilities != other.is_like_probabilities:
        return False
    return kinds != {"raw", "logits"}


def _with_scores(
    decisions: Decisions, reference: DecidedSide, other: DecidedSide, classes: int
) -> tuple[Decisions, ScoreDifferences]:
    """The decisions with both sides' scores, and each example's largest difference in any class."""
    count = len(reference.decisions)
    largest = np.empty(count)
    reference_score = np.empty(len(decisions.sample))
    other_score = np.empty(len(decisions.sample))
    order = np.argsort(decisions.sample, kind="stable")
    sorted_samples = decisions.sample[order]
    for block in even_blocks(count, SCORES_AT_ONCE // classes):
        reference_scores = reference.scores(block)
        other_scores = other.scores(block)
        largest[block] = np.abs(reference_scores - other_scores).max(axis=1)
        start, stop = sorted_samples.searchsorted([block.start, block.stop])
        rows = order[start:stop]
        cells = decisions.sample[rows] - block.start, decisions.label[rows]
        reference_score[rows] = reference_scores[cells]
        other_score[rows] = other_scores[cells]
    scored = decisions._replace(
        score=np.where(decisions.is_reference, reference_score, other_score),
        opposite_score=np.where(decisions.is_reference, other_score, reference_score),
    )
    return scored, ScoreDifferences.one_for_each(largest)


def _sample_keys(reference: ModelOutputs, other: ModelOutputs) -> SampleKeys:
    count = len(reference.side.values)
    identity = sample_keys(reference.side.ids) if reference.side.ids else None
    ids = reference.side.ids or other.side.ids
    return SampleKeys(np.arange(count), count, ids=ids, identity=identity)


def _fingerprint(
    reference: DecidedSide, side: ClassifierSide, keys: SampleKeys, settings: dict[str, Any]
) -> Fingerprint:
    """It hashes the reference's decisions: in the order of the rows, and in that of the ids."""
    names = class_keys(side.classes.table.names)
    decisions = reference.decisions
    if decisions.ndim == 2:
        decisions = decisions[:, : len(names)]  # without the classes that only the other side has
    views = {}
    if keys.identity:
        order = np.argsort(keys.identity, kind="stable")
        views[BY_ID] = digest([sorted(keys.identity), decisions[order]])
    return Fingerprint.of(digest([decisions]), list(settings), views=views)


def _notes(reference: DecidedSide, other: DecidedSide, options: ClassifierDiffOptions) -> list[str]:
    reading = f"Read as {KIND_NOUNS[reference.kind]}"
    if reference.kind != other.kind:
        reading += f" and {KIND_NOUNS[other.kind]}"
    if not _have_comparable_scores(reference, other):
        reading += ", so no scores are compared"
    elif "logits" in (reference.kind, other.kind):
        reading += "; scores are compared as probabilities"
    if options.multilabel:
        return [reading, "They agree on an example if all of its labels are the same"]
    if options.threshold == ByClass() and {reference.kind, other.kind} != {"indices"}:
        return [reading, "The top class decides; --multilabel is for independent classes"]
    return [reading]
