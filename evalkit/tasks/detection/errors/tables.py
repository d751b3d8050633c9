"""The tables of --errors: the kinds of error, the worst mistakes and the worst images."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.explainer import (
    MOST_LISTED,
    MOST_REVIEWED,
    ErrorAnalysis,
    LabelToReview,
    ListedRows,
    class_mistakes,
    example_table,
    first_of_each_class,
    ranked,
    suspect_table,
    worst_images_table,
)
from evalkit.io.classes.table import Classes
from evalkit.report.data import Column, Table, count_column, defined, text_column
from evalkit.report.statistics import Value
from evalkit.report.table_charts import BarPerRow
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.data.tallies import add_up
from evalkit.tasks.detection.errors import tide
from evalkit.tasks.detection.errors.suspects import (
    BOX_KEYS,
    TRUE_BOX_KEYS,
    find_suspects,
    label_to_review,
)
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
    "These detections score as high as a typical true positive of their class. They lie where "
    "nothing is labelled, or on an object that no other detection finds."
)
MISSED_COLUMNS = [
    text_column("image", "Image"),
    text_column("truth", "Truth"),
    *(Column(key, key.capitalize(), "measure", None) for key in BOX_KEYS),
]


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
        self.suspects = find_suspects(cache, self.errors)
        self.is_confident = self.outcomes.confident()[self.errors.detection]

    def analysis(self) -> ErrorAnalysis:
        """All the tables, and the worst images for the gallery."""
        mistakes = ranked(self.score, np.flatnonzero(self.is_confident))
        measure = self.cache.options.geometry.measure
        iou_column = Column("iou", measure, better=None)
        columns = [*MISTAKE_COLUMNS, iou_column]
        title = "Most confident false positives"
        mistake_table = example_table("confident_mistakes", title, columns, self._listed(mistakes))

        def review_tables(most: int | None) -> list[Table]:
            suspects = self._listed_suspects(mistakes, most)
            suspect_columns = [*MISTAKE_COLUMNS, iou_column, text_column("suspect", "Suspect")]
            return [
                suspect_table(suspect_columns, suspects, SUSPECT_NOTE),
                self._missed_table(most),
            ]

        suspects, missed = review_tables(MOST_LISTED)
        objects = self.cache.objects
        support = np.bincount(objects.image[objects.counts[ANY_SIZE]], minlength=self.samples.count)
        worst, image_table = worst_images_table(self.samples.keys(), support, *self.samples.errors)
        by_class = class_mistakes(columns, [*self._most_missed(), *self._false_by_class(mistakes)])
        return ErrorAnalysis(
            tables=[self._kind_table(), mistake_table, suspects, image_table, missed],
            worst=worst,
            by_class=by_class,
            to_review=self._to_review(suspects.rows[:MOST_REVIEWED]),
            whole_tables=lambda: review_tables(None),
        )

    def _to_review(self, rows: list[Row]) -> list[LabelToReview]:
        images = self.data.images
        position_of = {image_id: n for n, image_id in enumerate(images.ids)}
        labels = []
        for row in rows:
            image = position_of[row["image_id"]]
            height, width = images.size[image].tolist()
            labels.append(label_to_review(row, image, (height, width)))
        return labels

    def _missed_table(self, most: int | None) -> Table:
        """The objects that no detection finds at --conf, the largest first."""
        missed = gathered.missed_rows(self.cache)
        objects = self.data.objects
        keys = self.samples.keys()

        def row(object_row: int) -> Row:
            image = int(objects.image[object_row])
            label = 0 if self.cache.options.class_agnostic else objects.label[object_row]
            return {
                "image": keys.name(image),
                "image_id": self.data.images.ids[image],
                "truth": self.classes.names[label],
                **dict(zip(BOX_KEYS, self.geometry.box(objects, object_row), strict=True)),
            }

        listed = ListedRows.of(ranked(objects.area, missed), row, most)
        table = example_table("missed_objects", "Missed objects", MISSED_COLUMNS, listed)
        return replace(table, full_only=True)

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

    def _listed_suspects(self, mistakes: np.ndarray, most: int | None) -> ListedRows:
        """The likeliest suspects among false positives that are in order of falling score."""
        suspicion = self.suspects.suspicion
        suspects = mistakes[self.suspects.fault[mistakes] != ""]
        entries = ranked(suspicion, suspects)[:most]
        items = [(suspicion[entry], self._mistake_row(entry)) for entry in entries.tolist()]
        _, merged = gathered.merged_by_score(self.outcomes, self.errors.detection[entries], items)
        merged.sort(key=lambda item: -item[0])
        total = add_up(self.outcomes.ranks, "suspects", len(suspects))
        return ListedRows([row for _, row in merged[:most]], total)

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
        true_box: Sequence[float | None] = [None] * len(TRUE_BOX_KEYS)
        target = self.errors.object[entry]
        if target >= 0:
            true_class = self.classes.names[self.outcomes.objects.label[target]]
            iou = float(self.errors.iou[entry])
            true_box = self.geometry.box(self.data.objects, self.outcomes.objects.row[target])
        box = self.geometry.box(self.data.detections, detections.row[detection])
        return {
            "image": self.samples.keys().name(image),
            "image_id": self.data.images.ids[image],
            "error": ERROR_KINDS[self.errors.kind[entry]].name,
            "predicted": self.classes.names[self.label[entry]],
            "truth": true_class,
            "score": float(self.score[entry]),
            "iou": iou,
            **dict(zip(BOX_KEYS, box, strict=True)),
            "suspect": str(self.suspects.fault[entry]) or None,
            **dict(zip(TRUE_BOX_KEYS, true_box, strict=True)),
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
