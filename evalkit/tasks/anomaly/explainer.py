"""The missed defects and false alarms, their heat maps, and the image scores for thresholds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.explainer import (
    Candidates,
    Confidences,
    ErrorAnalysis,
    ListedRows,
    RankedScores,
    by_class_table,
    example_table,
    ranked,
)
from evalkit.analysis.thresholds.sweep import shortest_threshold
from evalkit.errors import InputError
from evalkit.report.data import Column, count_column, text_column
from evalkit.report.overlays import TRUTH, Overlay, OverlayPanel, OverlayShape
from evalkit.tasks.anomaly.samples import AnomalySamples
from evalkit.warning_codes import ReportWarning

IMAGE = text_column("image", "Image")
SCORE = Column("score", "Score", "measure", None)
MISSED_COLUMNS = [
    IMAGE,
    text_column("kind", "Defect"),
    SCORE,
    count_column("pixels", "Pixels"),
    Column("good_above", "Good images as high", "count", "lower"),
]


class AnomalyExplainer:
    """It explains the decisions about whole images, at the samples' threshold."""

    threshold_flag = "--threshold"

    def __init__(self, samples: AnomalySamples) -> None:
        self.samples = samples
        self.outcomes = samples.outcomes
        self.defects = samples.outcomes.defects

    def errors(self) -> ErrorAnalysis:
        defects = self.defects
        scores = self.outcomes.scores
        is_defective = self.outcomes.is_defective
        is_wrong = self.samples.mistakes()
        missed = ranked(-scores, np.flatnonzero(is_wrong & is_defective))
        alarms = ranked(scores, np.flatnonzero(is_wrong & ~is_defective))
        caught = ranked(-scores, np.flatnonzero(~is_wrong & is_defective))  # the narrowest first
        good_scores = np.sort(scores[~is_defective])

        def image_row(image: int) -> dict[str, Any]:
            return {"image": self.samples.names[image], "score": float(scores[image])}

        def miss_row(image: int) -> dict[str, Any]:
            return image_row(image) | {
                "kind": defects.kinds.names[defects.kind[image]],
                "pixels": len(defects.of_image[image].scores),
                "good_above": len(good_scores) - int(good_scores.searchsorted(scores[image])),
            }

        note = f"At threshold {self.samples.threshold:.6g}"
        note += ", which has the best image F1." if self.outcomes.options.threshold is None else "."
        missed_table = example_table(
            "missed_defects",
            "Missed defects",
            MISSED_COLUMNS,
            ListedRows.of(missed, miss_row),
            note,
        )
        alarm_table = example_table(
            "false_alarms", "False alarms", [IMAGE, SCORE], ListedRows.of(alarms, image_row), note
        )
        tables = [replace(missed_table, class_columns=["kind"]), alarm_table]
        worst = np.concatenate([missed, alarms, caught]).tolist()
        by_kind = by_class_table(
            MISSED_COLUMNS, defects.kinds.ids, missed, [defects.kind], miss_row
        )
        return ErrorAnalysis(tables, worst, by_kind)

    def ranked_scores(self) -> Iterator[RankedScores]:
        yield self._ranked_images(None)
        if len(self.defects.kinds) > 1:
            yield from map(self._ranked_images, range(len(self.defects.kinds)))

    def _ranked_images(self, kind: int | None) -> RankedScores:
        """The good images, and those with this kind of defect or with any."""
        scores = self.outcomes.scores
        images = ranked(scores, np.flatnonzero(self.samples.state(None).weights_of(kind)))
        is_defective = self.outcomes.is_defective[images]
        return RankedScores(
            class_id=kind,
            key=scores[images],
            hit=is_defective,
            support=int(is_defective.sum()),
            cutoff=self.outcomes.cutoff,
            samples=(images, images[is_defective]),
            good_images=int((~is_defective).sum()),
        )

    def candidates(self) -> Candidates:
        scores = self.outcomes.scores
        extent = (float(scores.min()), float(scores.max()))
        threshold = float(self.samples.threshold)
        if self.outcomes.options.threshold is None:  # it is an image's score, with all its digits
            first_left = float(np.max(scores[scores < threshold], initial=-np.inf))
            threshold = shortest_threshold(self._ranked_images(None), threshold, first_left)
        classes = list(self.ranked_scores())
        return Candidates(classes, classes, extent, threshold, by_class=False)

    def confidences(self) -> Confidences:
        raise InputError(
            "anomaly scores are not probabilities, so calibration does not apply.",
            fix="Leave it out.",
        )

    def score_warnings(self) -> list[ReportWarning]:
        return []

    def overlay(self, sample: int) -> Overlay:
        defects = self.defects
        defect = defects.of_image[sample]
        truth = OverlayPanel(TRUTH, [])
        if defect.regions:
            shape = OverlayShape(defects.kinds.names[defects.kind[sample]], 0)
            truth = OverlayPanel(TRUTH, [shape], defect.mask().astype(np.int8) - 1)
        threshold = self.samples.threshold
        if defects.data.scores is not None:  # those may be in other units than the maps
            threshold = self.outcomes.pixels.overall.f1_max_threshold
        scores = defects.scores(sample)
        heat_map = OverlayPanel("Anomaly map", [], heat=_heat(scores, threshold))
        return Overlay([truth, heat_map], scores.shape)


def _heat(scores: np.ndarray, threshold: float) -> np.ndarray:
    """The scores scaled to run from 0 to 1, with the threshold in the middle.

    The scale begins at their median, or at their minimum if the median reaches the threshold.
    """
    for low in (float(np.median(scores)), float(scores.min())):
        if low < threshold:
            return np.clip((scores - low) / (2 * (threshold - low)), 0, 1)
    return np.ones_like(scores)
