"""A detector's errors and worst images, and its scores for thresholds and calibration."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from evalkit.analysis.explainer import Candidates, Confidences, ErrorAnalysis, RankedScores
from evalkit.compute.score_kinds import within_unit_range
from evalkit.errors import InputError
from evalkit.io.classes.table import Classes
from evalkit.report.overlays import Overlay
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.data.tallies import add_up
from evalkit.tasks.detection.errors.overlay import image_overlay
from evalkit.tasks.detection.geometry.base import Geometry
from evalkit.tasks.detection.matching.gathered import from_owner, gathered_detections
from evalkit.tasks.detection.matching.outcomes import ANY_SIZE
from evalkit.tasks.detection.matching.weighted import MatchCache
from evalkit.tasks.detection.results.advice import CUT_FROM
from evalkit.tasks.detection.results.layout import describe_operating_point
from evalkit.tasks.detection.results.samples import DetectionSamples
from evalkit.warning_codes import ReportWarning, make_warning

LEAST_CUT_DETECTIONS = 20


class DetectionExplainer:
    """The `Explainer` of every geometry."""

    threshold_flag = "--conf"

    def __init__(
        self,
        data: DetectionData,
        classes: Classes,
        cache: MatchCache,
        geometry: Geometry,
        samples: DetectionSamples,
    ) -> None:
        self.data = data
        self.classes = classes
        self.cache = cache
        self.geometry = geometry
        self.samples = samples
        self.outcomes = cache.outcomes
        self.options = cache.options

    def errors(self) -> ErrorAnalysis:
        from evalkit.tasks.detection.errors.tables import ErrorTables

        tables = ErrorTables(self.data, self.classes, self.cache, self.geometry, self.samples)
        return tables.analysis()

    def ranked_scores(self) -> Iterator[RankedScores]:
        """Any score can be a threshold, so here every rank gets the scores of all."""
        status = self.cache.status
        judged = gathered_detections(self.cache, status.is_hit | status.false)
        objects = self.cache.objects
        object_image = objects.image[objects.counts[ANY_SIZE]]
        object_label = objects.label[objects.counts[ANY_SIZE]]

        def scores_of(class_id: Any, rows: np.ndarray | slice, images: np.ndarray) -> RankedScores:
            """`images` has the image of each object that is to be found."""
            samples = judged.image[rows], np.sort(images)
            return RankedScores(
                class_id, judged.score[rows], judged.is_hit[rows], len(images), samples=samples
            )

        yield scores_of(None, np.argsort(-judged.score, kind="stable"), object_image)
        if self.outcomes.classes > 1:
            starts = judged.label.searchsorted(np.arange(self.outcomes.classes + 1))
            for n, class_id in enumerate(self.classes.ids):
                rows = slice(starts[n], starts[n + 1])
                yield scores_of(class_id, rows, object_image[object_label == n])

    def candidates(self) -> Candidates | None:
        objects = self.cache.objects
        scores = self.cache.score_extent
        if scores.is_empty:
            return None
        detections = self.outcomes.detections
        classes = self.outcomes.classes
        is_hit = self.cache.status.is_hit
        support = np.bincount(objects.label[objects.counts[ANY_SIZE]], minlength=classes).tolist()
        starts = detections.label.searchsorted(np.arange(classes + 1))

        def scores_of(label: int) -> RankedScores:
            rows = slice(starts[label], starts[label + 1])
            is_judged = is_hit[rows] | self.cache.status.false[rows]
            score = detections.score[rows][is_judged]
            hit = is_hit[rows][is_judged]
            return RankedScores(self.classes.ids[label], score, hit, support[label])

        are_probabilities = within_unit_range(scores.low, scores.high)
        return Candidates(
            classes=map(scores_of, range(classes)),
            leading=map(scores_of, range(classes)),
            extent=None if are_probabilities else (scores.low, scores.high),
            applied=self.options.min_score,
            by_class=classes > 1,
            pooled=classes > 1,
            ranks=self.outcomes.ranks,
            applied_by_class=dict(zip(self.classes.ids, self.outcomes.conf.tolist(), strict=True)),
        )

    def confidences(self) -> Confidences:
        judged = self.cache.judged
        if judged is None:
            scores = self.cache.score_extent
            problem = (
                f"calibration needs scores from 0 to 1, and these run from {scores.low:.4g} to "
                f"{scores.high:.4g}."
            )
            raise InputError(problem, fix="Save probabilities.")
        about = f"the detections at {describe_operating_point(self.options)}"
        return Confidences(judged.score, judged.hit, about, self.outcomes.ranks)

    def score_warnings(self) -> list[ReportWarning]:
        scores = self.cache.score_extent
        count = add_up(self.outcomes.ranks, "detections", len(self.data.detections))
        if count < LEAST_CUT_DETECTIONS or scores.low < CUT_FROM * max(scores.high, 1):
            return []
        message = (
            f"No detection scores under {scores.low:.4g}, so the file seems to be cut at a "
            "confidence. Lower thresholds cannot be tried, and recall and AP come out too low. "
            "Save the detections again down to 0.001."
        )
        return [make_warning("scores_cut", message)]

    def overlay(self, sample: int) -> Overlay:
        draw = partial(image_overlay, self.data, self.geometry, self.classes, self.cache, sample)
        return from_owner(self.data, sample, draw)
