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
from evalkit.errors import InputError
from evalkit.report.data import Column, count_column, text_column
from evalkit.report.overlays import TRUTH, Overlay, OverlayPanel, OverlayShape
from evalkit.tasks.anomaly.samples import AnomalySamples
from evalkit.warning_codes import ReportWarning

IMAGE, SCORE = text_column("image", "Image"), Column("score", "Score", "measure", None)
MISSED_COLUMNS = [
    IMAGE,
    text_column("kind", "Defect"),
    SCORE,
    count_column("pixels", "Pixels"),
    Column("good_above", "Good images as high", "count", "lower"),
]


class AnomalyExplainer:
    threshold_flag = "--threshold"

    def __init__(self, samples: AnomalySamples) -> None:
        self.samples, self.outcomes, self.defects = (
            samples,
            samples.outcomes,
            samples.outcomes.defects,
        )

    def errors(self) -> ErrorAnalysis:
        scores, defective, wrong = (
            self.outcomes.scores,
            self.outcomes.is_defective,
            self.samples.mistakes(),
        )
        missed = ranked(-scores, np.flatnonzero(wrong & defective))
        alarms = ranked(scores, np.flatnonzero(wrong & ~defective))
        good = np.sort(scores[~defective])

        def alarm(n: int) -> dict[str, Any]:
            return {"image": self.samples.names[n], "score": float(scores[n])}

        def miss(n: int) -> dict[str, Any]:
            return alarm(n) | {
                "kind": self.defects.kinds.names[self.defects.kind[n]],
                "pixels": len(self.defects.of_image[n].scores),
                "good_above": len(good) - int(good.searchsorted(scores[n])),
            }

        note = f"At threshold {self.samples.threshold:.6g}"
        note += ", which has the best image F1." if self.outcomes.options.threshold is None else "."
        missed_table = example_table(
            "missed_defects", "Missed defects", MISSED_COLUMNS, ListedRows.of(missed, miss), note
        )
        tables = [
            replace(missed_table, class_columns=["kind"]),
            example_table(
                "false_alarms", "False alarms", [IMAGE, SCORE], ListedRows.of(alarms, alarm), note
            ),
        ]
        narrowly_caught = ranked(-scores, np.flatnonzero(defective & ~wrong))
        worst = np.concatenate([missed, alarms, narrowly_caught]).tolist()
        kinds, kind = self.defects.kinds.ids, np.asarray(self.defects.kind)
        return ErrorAnalysis(
            tables, worst, by_class_table(MISSED_COLUMNS, kinds, missed, [kind], miss)
        )

    def ranked_scores(self) -> Iterator[RankedScores]:
        scores, defective, kinds = (
            self.outcomes.scores,
            self.outcomes.is_defective,
            len(self.defects.kinds),
        )
        for kind in (None, *range(kinds if kinds > 1 else 0)):
            images = ranked(scores, np.flatnonzero(self.samples.state(None).weights_of(kind)))
            hit = defective[images]
            cutoff = self.outcomes.cutoff
            yield RankedScores(
                kind,
                scores[images],
                hit,
                int(hit.sum()),
                cutoff,
                float,
                (images, images[hit]),
                int((~hit).sum()),
            )

    def candidates(self) -> Candidates:
        scores = self.outcomes.scores
        extent = float(scores.min()), float(scores.max())
        return Candidates(
            self.ranked_scores(), extent, float(self.samples.threshold), by_class=False
        )

    def confidences(self) -> Confidences:
        raise InputError(
            "anomaly scores are not probabilities, so calibration does not apply.",
            fix="Leave it out.",
        )

    def score_warnings(self) -> list[ReportWarning]:
        return []

    def overlay(self, sample: int) -> Overlay:
        """The threshold is in the middle of every heat map's colours."""
        scores, defect = self.defects.scores(sample)[0], self.defects.of_image[sample]
        low, middle = float(np.median(scores)), self.samples.threshold
        if self.defects.data.scores is not None:  # those may be in other units than the maps
            middle = self.outcomes.pixels.overall.f1_max_threshold
        low = low if low < middle else float(scores.min())
        heat = (
            np.clip((scores - low) / (2 * (middle - low)), 0, 1) if low < middle else scores * 0 + 1
        )
        truth = OverlayPanel(TRUTH, [])
        if defect.regions:
            shape = OverlayShape(self.defects.kinds.names[self.defects.kind[sample]], 0)
            truth = OverlayPanel(TRUTH, [shape], defect.mask().astype(np.int8) - 1)
        return Overlay([truth, OverlayPanel("Anomaly map", [], heat=heat)], scores.shape)
