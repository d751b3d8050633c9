"""What a classifier offers for errors, thresholds and calibration."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from evalkit.analysis.explainer import Candidates, Confidences, ErrorAnalysis, RankedScores
from evalkit.compute.arrays import even_blocks
from evalkit.compute.backend import NumpyBackend
from evalkit.compute.spread_rows import whole
from evalkit.errors import InputError
from evalkit.report.overlays import PREDICTION, TRUTH, Overlay, OverlayPanel
from evalkit.report.statistics import ClassId
from evalkit.tasks.classification.errors import mistakes
from evalkit.tasks.classification.load.input_checks import as_matrix
from evalkit.tasks.classification.samples import ExampleSamples
from evalkit.tasks.classification.scoring.sort_keys import SortKeys
from evalkit.tasks.classification.scoring.thresholds import DEFAULT_THRESHOLD, class_thresholds
from evalkit.warning_codes import ReportWarning

COLUMNS_AT_ONCE = 16


class ExampleExplainer:
    """The `Explainer` of a classifier."""

    threshold_flag = "--threshold"

    def __init__(self, samples: ExampleSamples) -> None:
        self.samples = samples
        self.data = samples.data
        self.outcomes = samples.outcomes

    def errors(self) -> ErrorAnalysis:
        keys = self.outcomes.keys
        if keys is None:
            return mistakes.without_scores(self.samples)
        if keys.is_raw:
            return mistakes.by_margin(self.samples, keys)
        if self.data.kind == "multilabel":
            return mistakes.by_label_confidence(self.samples, self._probabilities, self._is_known)
        return mistakes.by_confidence(self.samples, keys)

    def ranked_scores(self) -> Iterator[RankedScores]:
        keys = self._required_keys("Thresholds need")
        data = self.data
        is_known = self._is_known
        if data.kind == "multilabel":  # first all labels together
            entries = whole(keys.values)[is_known].astype(np.float64)
            example_of_entry, _ = np.nonzero(is_known)
            yield _sorted_scores(keys, None, 0, entries, data.truth[is_known], example_of_entry)
        for block in even_blocks(len(data.classes), COLUMNS_AT_ONCE):
            for label, column in enumerate(keys.columns(block), block.start):
                if self._has_positive_class and label != data.positive:
                    continue
                hit = _is_of_class(data.truth, label)
                rows = is_known[:, label] if is_known.ndim == 2 else is_known
                class_id = data.classes.ids[label]
                examples = np.flatnonzero(rows)
                yield _sorted_scores(keys, class_id, label, column[rows], hit[rows], examples)

    def candidates(self) -> Candidates | None:
        keys = self.outcomes.keys
        if keys is None:
            return None
        applied = self.samples.options.threshold.overall
        if applied is None and not keys.is_raw and self.data.kind != "multiclass":
            applied = DEFAULT_THRESHOLD
        by_label = class_thresholds(self.data, self.samples.options)
        ids = self.data.classes.ids
        return Candidates(
            classes=self._local_candidates(keys),
            leading=self._local_candidates(keys) if keys.is_raw else self._local_positives(keys),
            extent=as_matrix(self.data.preds).extent() if keys.is_raw else None,
            applied=applied,
            by_class=not self._has_positive_class,
            pooled=self.data.kind == "multilabel",
            ranks=keys.values.ranks,
            applied_by_class={ids[label]: threshold for label, threshold in by_label.items()},
        )

    def confidences(self) -> Confidences:
        if self._required_keys("Calibration needs").is_raw:
            problem = "raw scores are not probabilities, so calibration does not apply."
            raise InputError(problem, fix="Leave it out.")
        confidence = self.outcomes.confidence
        top_is_right = self.outcomes.top_is_right
        if confidence is not None and top_is_right is not None:
            return Confidences(confidence, top_is_right, "each example's top class")
        is_known = self._is_known
        return Confidences(
            self._probabilities[is_known], self.data.truth[is_known], "every label of every example"
        )

    def score_warnings(self) -> list[ReportWarning]:
        return []

    def overlay(self, sample: int) -> Overlay:
        truth = self.samples.truth_text(sample)
        decision = self.samples.decision_text(sample)
        panel = OverlayPanel(f"{TRUTH}: {truth}. {PREDICTION}: {decision}", [])
        return Overlay([panel], caption=self.samples.keys().name(sample))

    def _required_keys(self, what_needs: str) -> SortKeys:
        if self.outcomes.keys is None:
            problem = f"{what_needs} scores, and the predictions are class indices."
            raise InputError(problem, fix="Save the logits.")
        return self.outcomes.keys

    def _local_candidates(self, keys: SortKeys) -> Iterator[RankedScores]:
        """Yield this rank's scores of each class that can have a threshold, unsorted."""
        truth = keys.values.local_part(self.data.truth)
        support = self.samples.state(None).support
        for block in even_blocks(len(self.data.classes), COLUMNS_AT_ONCE):
            for label, column in enumerate(keys.local_columns(NumpyBackend(), block), block.start):
                if self._can_have_threshold(label):
                    hit = _is_of_class(truth, label)
                    yield self._class_scores(keys, label, column, hit, int(support[label]))

    def _local_positives(self, keys: SortKeys) -> Iterator[RankedScores]:
        """Like `_local_candidates`, with only the examples of each class. It reads few scores."""
        truth = keys.values.local_part(self.data.truth)
        support = self.samples.state(None).support
        for label in filter(self._can_have_threshold, range(len(self.data.classes))):
            rows = np.flatnonzero(_is_of_class(truth, label))
            (column,) = keys.local_columns(NumpyBackend(), slice(label, label + 1), rows)
            hit = np.ones(len(rows), bool)
            yield self._class_scores(keys, label, column, hit, int(support[label]))

    def _class_scores(
        self, keys: SortKeys, label: int, column: np.ndarray, hit: np.ndarray, support: int
    ) -> RankedScores:
        cutoff = partial(keys.cutoff, label=label)
        threshold = partial(keys.threshold, label=label)
        return RankedScores(self.data.classes.ids[label], column, hit, support, cutoff, threshold)

    def _can_have_threshold(self, label: int) -> bool:
        if label == self.data.ignored:
            return False
        return label == self.data.positive or not self._has_positive_class

    @property
    def _has_positive_class(self) -> bool:
        return self.data.kind == "binary" and self.data.positive is not None

    @cached_property
    def _is_known(self) -> np.ndarray:
        """Whether each entry of the truth is known."""
        if self.data.unknown is None:
            return np.ones(self.data.truth.shape, bool)
        return ~self.data.unknown

    @cached_property
    def _probabilities(self) -> np.ndarray:
        """The (examples, classes) probabilities of a multi-label task; 0 for unknown labels."""
        keys = self.outcomes.keys
        assert keys is not None
        probabilities = keys.probability(whole(keys.values).astype(np.float64), 0)
        return np.where(self._is_known, probabilities, 0.0)


def _is_of_class(truth: np.ndarray, label: int) -> np.ndarray:
    return truth[:, label] if truth.ndim == 2 else truth == label


def _sorted_scores(
    keys: SortKeys,
    class_id: ClassId,
    label: int,
    column: np.ndarray,
    hit: np.ndarray,
    examples: np.ndarray,
) -> RankedScores:
    """Sort one column of keys, with each entry's `hit` and example, from the highest down."""
    order = np.argsort(-column)
    return RankedScores(
        class_id,
        key=column[order],
        hit=hit[order],
        support=int(hit.sum()),
        cutoff=partial(keys.cutoff, label=label),
        threshold=partial(keys.threshold, label=label),
        samples=(examples[order], examples[hit]),
    )
