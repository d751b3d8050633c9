"""A detector's errors and worst images, and its scores for thresholds and calibration."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from evalkit.analysis.explainer import (
    MOST_LISTED,
    Candidates,
    Confidences,
    ErrorAnalysis,
    ListedRows,
    RankedScores,
    class_mistakes,
    first_of_each_class,
    mistake_tables,
    ranked,
    worst_images_table,
)
from evalkit.compute.rates import ratio
from evalkit.compute.score_kinds import within_unit_range
from evalkit.errors import InputError
from evalkit.io.classes.table import Classes
from evalkit.report.data import Column, Table, count_column, defined, text_column
from evalkit.report.overlays import Overlay
from evalkit.report.table_charts import BarPerRow
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.errors import tide
from evalkit.tasks.detection.errors.overlay import image_overlay
from evalkit.tasks.detection.geometry.base import Geometry
from evalkit.tasks.detection.matching.weighted import MatchCache
from evalkit.tasks.detection.results.samples import DetectionSamples
from evalkit.warning_codes import ReportWarning, make_warning

KINDS = {  # in the order of tide's numbers: what it is called, and what tends to help
    "wrong class": "see the confusion matrix, and check the labels of the most confused pairs",
    "poor location": "check the tightness of the labels, or raise the input's resolution",
    "both": "these are mostly clutter near other objects; a higher --conf drops them",
    "duplicate": "lower the IoU threshold of non-maximum suppression",
    "background": "look for unlabelled objects, and train on images without any",
    "missed": "see AP by size and class, and save detections down to a lower score",
}
MISTAKE_COLUMNS = [
    text_column("image", "Image"),
    text_column("error", "Error"),
    text_column("predicted", "Predicted"),
    text_column("truth", "Truth"),
    Column("score", "Score", "number", None),
]
SUSPECT_NOTE = (
    "These detections score as high as a typical true positive of their class. They lie on the "
    "background, or on an object that no other detection finds. Look for a missing or wrong "
    "label."
)
CUT_FROM = 0.02  # a detector that saves everything has scores below this
LEAST_CUT_DETECTIONS = 20


class DetectionExplainer:
    threshold_flag = "--conf"

    def __init__(
        self,
        data: DetectionData,
        classes: Classes,
        cache: MatchCache,
        geometry: Geometry,
        samples: DetectionSamples,
    ) -> None:
        self.data, self.classes, self.cache = data, classes, cache
        self.geometry, self.samples = geometry, samples
        self.outcomes, self.options = cache.outcomes, cache.options
        self.status = cache.status

    @cached_property
    def _error_types(self) -> tide.ErrorTypes:
        return tide.classify_errors(
            self.cache.xp,
            self.outcomes,
            self.status,
            self.geometry.similarity(self.data),
            self.options.operating_iou,
        )

    def errors(self) -> ErrorAnalysis:
        found, detections = self._error_types, self.outcomes.detections
        score, confident = detections.score[found.detection], self.outcomes.confident()
        mistakes = ranked(score, np.flatnonzero(confident[found.detection]))
        doubtful = found.kind == tide.BACKGROUND
        doubtful[found.mends] = found.kind[found.mends] == tide.WRONG_CLASS
        doubtful &= score >= self._usual_scores()[detections.label[found.detection]]
        objects, classes = self.outcomes.objects, self.outcomes.classes
        # Beside a crowd or a difficult object of its class, it may well lie on that.
        ignored = (objects.image * classes + objects.label)[~objects.counts[0]]
        among = (detections.image * classes + detections.label)[found.detection[doubtful]]
        doubtful[doubtful] = ~np.isin(among, ignored)
        columns = [*MISTAKE_COLUMNS, Column("iou", self.options.geometry.measure, better=None)]
        every = self.cache.objects
        support = np.bincount(every.image[every.counts[0]], minlength=self.samples.count)
        worst, images = worst_images_table(self.samples.keys(), support, *self.samples.errors)
        wrong, suspect = map(self._listed, (mistakes, mistakes[doubtful[mistakes]]))
        title = "Most confident false positives"
        tables = mistake_tables(title, columns, wrong, suspect, SUSPECT_NOTE)
        by_class = class_mistakes(columns, [*self._most_missed(), *self._false_by_class(mistakes)])
        return ErrorAnalysis([self._breakdown(confident), *tables, images], worst, by_class)

    def _most_missed(self) -> Iterator[dict[str, Any]]:
        """For each class, the images in which it is missed most often."""
        objects, missed, classes = self.outcomes.objects, self.cache.point.missed, self.classes
        own = objects.image[missed] * len(classes) + objects.label[missed]
        places, counts = np.unique(self.outcomes.ranks.joined("missed", own), return_counts=True)
        order = np.argsort(-counts, kind="stable")
        image, label = np.divmod(places, len(classes))
        for n in order[first_of_each_class(label[order], len(classes))].tolist():
            yield {
                "class_id": classes.ids[label[n]],
                "image": self.samples.keys().name(int(image[n])),
                "error": f"{counts[n]} missed",
                "truth": classes.names[label[n]],
                **dict.fromkeys(("predicted", "score", "iou")),
            }

    def _false_by_class(self, entries: np.ndarray) -> Iterator[dict[str, Any]]:
        """Each class's most confident false positives. `entries` are in that order."""
        predicted = self.outcomes.detections.label[self._error_types.detection[entries]]
        label, rows = self._merged(entries[first_of_each_class(predicted, len(self.classes))])
        for n in np.flatnonzero(first_of_each_class(label, len(self.classes))).tolist():
            yield {"class_id": self.classes.ids[label[n]]} | rows[n]

    def _usual_scores(self) -> np.ndarray:
        """The mean score of each class's hits."""
        label, score, _, _ = self._in_order("hits", np.flatnonzero(self.status.object >= 0))
        classes = self.outcomes.classes
        return ratio(np.bincount(label, score, classes), np.bincount(label, None, classes), np.inf)

    def _in_order(self, step: str, rows: np.ndarray) -> list[np.ndarray]:
        """The class, score, image and hit of these detections of every rank, in the usual order."""
        own, ranks = self.outcomes.detections, self.outcomes.ranks
        columns = own.label[rows], own.score[rows], own.image[rows], self.status.object[rows] >= 0
        if ranks.size == 1:
            return list(columns)
        label, score, image, hit = ranks.joined(step, *columns)
        order = np.lexsort((image, -score, label))
        return [column[order] for column in (label, score, image, hit)]

    def _listed(self, entries: np.ndarray) -> ListedRows:
        """The most confident among every rank's false positives. `entries` are in that order."""
        _, rows = self._merged(entries[:MOST_LISTED])
        return ListedRows(rows[:MOST_LISTED], self.outcomes.ranks.count("mistakes", len(entries)))

    def _merged(self, entries: np.ndarray) -> tuple[np.ndarray, list[dict[str, Any]]]:
        """The classes and rows of these false positives of every rank, the most confident first."""
        detections, at = self.outcomes.detections, self._error_types.detection[entries]
        columns = -detections.score[at], detections.label[at], detections.image[at]
        keys = zip(*(column.tolist() for column in columns), strict=True)
        own = list(zip(keys, map(self._mistake, entries.tolist()), strict=True))
        merged = sorted(chain(*self.outcomes.ranks.gather("mistakes", own)), key=itemgetter(0))
        return np.array([key[1] for key, _ in merged], np.int64), [row for _, row in merged]

    def _breakdown(self, confident: np.ndarray) -> Table:
        found = self._error_types
        base, mended = tide.mean_aps(self.outcomes, self.status, found, self.options)
        chosen = found.kind, found.kind[confident[found.detection]]
        own = np.array([np.bincount(kinds, minlength=len(KINDS)) for kinds in chosen])
        own[:, tide.MISSED] = len(found.missed)
        every, above = self.outcomes.ranks.total("kinds", own)
        rows = [
            {
                "error": name,
                "count": int(every[kind]),
                "confident": None if kind == tide.MISSED else int(above[kind]),
                "ap_lost": defined(np.maximum(mended[kind] - base, 0)),
            }
            for kind, name in enumerate(KINDS)
        ]
        columns = [
            text_column("error", "Error"),
            count_column("count", "Count"),
            count_column("confident", "At --conf"),
            Column("ap_lost", "mAP lost", better="lower"),
        ]
        note = ""
        if (costliest := max(rows, key=lambda row: row["ap_lost"] or 0))["ap_lost"]:
            note = (
                f"Each loss is what fixing only that kind of error would add to {base:.3f}. The "
                f"largest is {costliest['error']}: {KINDS[str(costliest['error'])]}."
            )
        return Table(
            "errors",
            f"Errors at {self.options.geometry.measure} {self.options.operating_iou:g} (TIDE)",
            columns,
            rows,
            note,
            role="explanation",
            chart=BarPerRow(label="error", value="ap_lost"),
        )

    def _mistake(self, entry: int) -> dict[str, Any]:
        found, detections = self._error_types, self.outcomes.detections
        detection, target = found.detection[entry], found.object[entry]
        image, box = (
            int(detections.image[detection]),
            self.geometry.box(self.data.detections, detections.row[detection]),
        )
        return {
            "image": self.samples.keys().name(image),
            "image_id": self.data.images.ids[image],
            "error": list(KINDS)[found.kind[entry]],
            "predicted": self.classes.names[detections.label[detection]],
            "truth": None
            if target < 0
            else self.classes.names[self.outcomes.objects.label[target]],
            "score": float(detections.score[detection]),
            "iou": None if target < 0 else float(found.iou[entry]),
            **dict(zip(("x", "y", "width", "height"), box, strict=True)),
        }

    def ranked_scores(self) -> Iterator[RankedScores]:
        """Any score can be a threshold, so here every rank gets the scores of all."""
        judged = np.flatnonzero((self.status.object >= 0) | self.status.false)
        predicted, score, source, hit = self._in_order("judged", judged)
        objects = self.cache.objects
        image, label = objects.image[objects.counts[0]], objects.label[objects.counts[0]]

        def ranked_scores(class_id: Any, rows: Any, positives: np.ndarray) -> RankedScores:
            samples = source[rows], np.sort(positives)
            return RankedScores(class_id, score[rows], hit[rows], len(positives), samples=samples)

        yield ranked_scores(None, np.argsort(-score, kind="stable"), image)
        if self.outcomes.classes > 1:
            starts = predicted.searchsorted(np.arange(self.outcomes.classes + 1))
            for n, class_id in enumerate(self.classes.ids):
                yield ranked_scores(class_id, slice(starts[n], starts[n + 1]), image[label == n])

    def candidates(self) -> Candidates | None:
        detections, objects, ranks = (
            self.outcomes.detections,
            self.cache.objects,
            self.outcomes.ranks,
        )
        low, high = ranks.extent("ranked", detections.score)
        if low > high:
            return None
        hit, classes = self.status.object >= 0, self.outcomes.classes
        support = np.bincount(objects.label[objects.counts[0]], minlength=classes).tolist()
        starts = detections.label.searchsorted(np.arange(classes + 1))

        def of_class(n: int) -> RankedScores:
            own = slice(starts[n], starts[n + 1])
            judged = hit[own] | self.status.false[own]
            class_id = self.classes.ids[n]
            return RankedScores(
                class_id, detections.score[own][judged], hit[own][judged], support[n]
            )

        extent = None if within_unit_range(low, high) else (low, high)
        several, conf = classes > 1, self.options.min_score
        return Candidates(map(of_class, range(classes)), extent, conf, several, several, ranks)

    def confidences(self) -> Confidences:
        if (entries := self.cache.judged) is None:
            low, high = self.outcomes.ranks.extent("ranked", self.outcomes.detections.score)
            raise InputError(
                f"calibration needs scores from 0 to 1, and these run from {low:.4g} to "
                f"{high:.4g}.",
                fix="Save probabilities.",
            )
        about = (
            f"every detection in the file, right if it matches at {self.options.geometry.measure} "
            f"{self.options.operating_iou:g}"
        )
        return Confidences(entries.score, entries.hit, about, self.outcomes.ranks)

    def score_warnings(self) -> list[ReportWarning]:
        low, high = self.data.score_range()
        if self.data.detection_count() < LEAST_CUT_DETECTIONS or low < CUT_FROM * max(high, 1):
            return []
        message = (
            f"No detection scores under {low:.4g}, so the file seems to be cut at a confidence. "
            "Lower thresholds cannot be tried, and recall and AP come out too low. Save the "
            "detections again down to 0.001."
        )
        return [make_warning("scores_cut", message)]

    def overlay(self, sample: int) -> Overlay:
        data, own = self.data, []
        if data.owned is None or data.owned[sample]:
            own.append(image_overlay(data, self.geometry, self.classes, self.cache, sample))
        return next(chain(*data.ranks.gather("overlay", own)))
