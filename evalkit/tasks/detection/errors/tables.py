"""The tables of --errors: the kinds of error, the worst mistakes and the worst images."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from evalkit.analysis.explainer import (
    MOST_LISTED,
    ErrorAnalysis,
    ListedRows,
    class_mistakes,
    first_of_each_class,
    mistake_tables,
    ranked,
    worst_images_table,
)
from evalkit.compute.rates import ratio
from evalkit.io.classes.table import Classes
from evalkit.report.data import Column, Table, count_column, defined, text_column
from evalkit.report.statistics import Value
from evalkit.report.table_charts import BarPerRow
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.data.tallies import add_up
from evalkit.tasks.detection.errors import tide
from evalkit.tasks.detection.geometry.base import Geometry
from evalkit.tasks.detection.matching import gathered
from evalkit.tasks.detection.matching.outcomes import ANY_SIZE
from evalkit.tasks.detection.matching.weighted import MatchCache, WeightedMetrics
from evalkit.tasks.detection.results.advice import mean_ap_losses
from evalkit.tasks.detection.results.samples import DetectionSamples

Row = dict[str, Any]


class _ErrorKind(NamedTuple):
    name: str
    advice: str  # what tends to help


ERROR_KINDS = {
    tide.WRONG_CLASS: _ErrorKind(
        "wrong class", "see the confusion matrix, and check the labels of the most confused pairs"
    ),
    tide.POOR_LOCATION: _ErrorKind(
        "poor location", "check the tightness of the labels, or raise the input's resolution"
    ),
    tide.BOTH: _ErrorKind(
        "both", "these are mostly clutter near other objects; a higher --conf drops them"
    ),
    tide.DUPLICATE: _ErrorKind("duplicate", "lower the IoU threshold of non-maximum suppression"),
    tide.BACKGROUND: _ErrorKind(
        "background", "look for unlabelled objects, and train on images without any"
    ),
    tide.MISSED: _ErrorKind(
        "missed", "see AP by size and class, and save detections down to a lower score"
    ),
}
KIND_COLUMNS = [
    text_column("error", "Error"),
    count_column("count", "Count"),
    count_column("confident", "At --conf"),
    Column("ap_lost", "mAP lost", better="lower"),
]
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


class ErrorTables:
    """Builds the tables. An `entry` is the position of a false positive in `self.errors`."""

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
        self.errors = tide.classify_errors(cache, geometry.similarity(data))
        self.score = self.outcomes.detections.score[self.errors.detection]
        self.label = self.outcomes.detections.label[self.errors.detection]
        self.is_confident = self.outcomes.confident()[self.errors.detection]

    def analysis(self) -> ErrorAnalysis:
        """All the tables, and the worst images for the gallery."""
        mistakes = ranked(self.score, np.flatnonzero(self.is_confident))
        suspects = mistakes[self._may_be_labelling_errors()[mistakes]]
        measure = self.cache.options.geometry.measure
        columns = [*MISTAKE_COLUMNS, Column("iou", measure, better=None)]
        example_tables = mistake_tables(
            "Most confident false positives",
            columns,
            self._listed(mistakes),
            self._listed(suspects),
            SUSPECT_NOTE,
        )
        objects = self.cache.objects
        support = np.bincount(objects.image[objects.counts[ANY_SIZE]], minlength=self.samples.count)
        worst, image_table = worst_images_table(self.samples.keys(), support, *self.samples.errors)
        by_class = class_mistakes(columns, [*self._most_missed(), *self._false_by_class(mistakes)])
        return ErrorAnalysis([self._kind_table(), *example_tables, image_table], worst, by_class)

    def _may_be_labelling_errors(self) -> np.ndarray:
        """Whether each false positive is one of those that SUSPECT_NOTE describes."""
        errors = self.errors
        is_suspect = errors.kind == tide.BACKGROUND
        is_suspect[errors.mends] = errors.kind[errors.mends] == tide.WRONG_CLASS
        is_suspect &= self.score >= self._usual_scores()[self.label]
        # Beside a crowd or a difficult object of its class, a detection may well lie on that.
        objects = self.outcomes.objects
        classes = self.outcomes.classes
        ignored_groups = (objects.image * classes + objects.label)[~objects.counts[ANY_SIZE]]
        image = self.outcomes.detections.image[errors.detection[is_suspect]]
        is_suspect[is_suspect] = ~np.isin(image * classes + self.label[is_suspect], ignored_groups)
        return is_suspect

    def _usual_scores(self) -> np.ndarray:
        """The mean score of each class's hits. It is infinite for a class without any."""
        hits = gathered.gathered_detections(self.cache, self.cache.status.is_hit)
        total_score = np.bincount(hits.label, hits.score, self.outcomes.classes)
        return ratio(total_score, np.bincount(hits.label, minlength=self.outcomes.classes), np.inf)

    def _most_missed(self) -> Iterator[Row]:
        """For each class, the images in which it is missed most often."""
        missed = gathered.missed_objects(self.cache)
        order = np.argsort(-missed.objects, kind="stable")
        for n in order[first_of_each_class(missed.label[order], len(self.classes))].tolist():
            yield {
                "class_id": self.classes.ids[missed.label[n]],
                "image": self.samples.keys().name(int(missed.image[n])),
                "error": f"{missed.objects[n]} missed",
                "truth": self.classes.names[missed.label[n]],
                "predicted": None,
                "score": None,
                "iou": None,
            }

    def _false_by_class(self, entries: np.ndarray) -> Iterator[Row]:
        """Each class's most confident false positives. `entries` are in order of falling score."""
        classes = len(self.classes)
        label, rows = self._merged(entries[first_of_each_class(self.label[entries], classes)])
        for n in np.flatnonzero(first_of_each_class(label, classes)).tolist():
            yield {"class_id": self.classes.ids[label[n]]} | rows[n]

    def _listed(self, entries: np.ndarray) -> ListedRows:
        """The most confident of all these false positives, which are in order of falling score."""
        _, rows = self._merged(entries[:MOST_LISTED])
        total = add_up(self.outcomes.ranks, "mistakes", len(entries))
        return ListedRows(rows[:MOST_LISTED], total)

    def _merged(self, entries: np.ndarray) -> tuple[np.ndarray, list[Row]]:
        rows = [self._mistake_row(entry) for entry in entries.tolist()]
        return gathered.merged_by_score(self.outcomes, self.errors.detection[entries], rows)

    def _mistake_row(self, entry: int) -> Row:
        detections = self.outcomes.detections
        detection = self.errors.detection[entry]
        image = int(detections.image[detection])
        true_class = None
        iou = None
        target = self.errors.object[entry]
        if target >= 0:
            true_class = self.classes.names[self.outcomes.objects.label[target]]
            iou = float(self.errors.iou[entry])
        x, y, width, height = self.geometry.box(self.data.detections, detections.row[detection])
        return {
            "image": self.samples.keys().name(image),
            "image_id": self.data.images.ids[image],
            "error": ERROR_KINDS[self.errors.kind[entry]].name,
            "predicted": self.classes.names[self.label[entry]],
            "truth": true_class,
            "score": float(self.score[entry]),
            "iou": iou,
            "x": x,
            "y": y,
            "width": width,
            "height": height,
        }

    def _kind_table(self) -> Table:
        """How often each kind of error occurs, and how much mAP it costs."""
        mean_ap, mean_ap_when_fixed = tide.mean_aps(self.cache, self.errors)
        count, confident = self._kind_counts()
        losses = [defined(np.maximum(fixed - mean_ap, 0)) for fixed in mean_ap_when_fixed]
        rows = [
            {
                "error": ERROR_KINDS[kind].name,
                "count": int(count[kind]),
                "confident": None if kind == tide.MISSED else int(confident[kind]),
                "ap_lost": losses[kind],
            }
            for kind in tide.KINDS
        ]
        note = f"{self._loss_note(mean_ap, losses)} {self._missed_note(count[tide.MISSED])}".strip()
        options = self.cache.options
        title = f"Errors at {options.geometry.measure} {options.operating_iou:g} (TIDE)"
        chart = BarPerRow(label="error", value="ap_lost")
        return Table(
            "errors", title, list(KIND_COLUMNS), rows, note, role="explanation", chart=chart
        )

    def _loss_note(self, mean_ap: float, losses: list[Value]) -> str:
        """What the losses mean. It gives advice only where loose shapes do not cost more."""
        costliest = max(tide.KINDS, key=lambda kind: losses[kind] or 0)
        largest = losses[costliest]
        if not largest:
            return ""
        note = f"Each loss is what fixing only that kind of error would add to {mean_ap:.3f}."
        options = self.cache.options
        lost = mean_ap_losses(WeightedMetrics(self.cache))
        if lost and lost.loose == max(lost):
            shapes = options.geometry.field.noun
            measure = options.geometry.measure
            return f"{note} Loose {shapes} cost mAP at a stricter {measure}, and are not listed."
        name, advice = ERROR_KINDS[costliest]
        return f"{note} The largest is {name}: {advice}."

    def _missed_note(self, missed: int) -> str:
        """Why this table has fewer missed objects than there are false negatives."""
        false_negatives = add_up(self.outcomes.ranks, "unmatched", len(self.cache.point.missed))
        others = false_negatives - missed
        if self.cache.options.lacks_conf or not others:
            return ""
        return (
            f"FN is {false_negatives:,}: the {missed:,} missed, and {others:,} detected only below "
            "--conf, as the wrong class or in a poor location."
        )

    def _kind_counts(self) -> np.ndarray:
        """(2, kinds) the errors of each kind, and those among them that reach --conf."""
        kind = self.errors.kind
        count = np.bincount(kind, minlength=len(tide.KINDS))
        count[tide.MISSED] = len(self.errors.missed)
        confident = np.bincount(kind[self.is_confident], minlength=len(tide.KINDS))
        return add_up(self.outcomes.ranks, "kinds", np.array([count, confident]))
