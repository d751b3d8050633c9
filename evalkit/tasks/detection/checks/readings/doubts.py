"""When a low score comes from how a file is read, and not from the model: the warning that asks."""

from functools import cached_property

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.misnumbering import cells_of_objects, numbering_warnings
from evalkit.tasks.detection.catalog import SCALES_BOXES
from evalkit.tasks.detection.checks.readings import linear_fit, named
from evalkit.tasks.detection.checks.readings.trial import LEAST_FOUND, Reading, Score, Trial
from evalkit.tasks.detection.data.instances import Instances
from evalkit.tasks.detection.load.original import OriginalDetections
from evalkit.tasks.detection.load.predictions import LoadedModel
from evalkit.warning_codes import ReportWarning, make_warning

LOW_MAP = 0.2  # from here on, the files are surely joined rightly
FAIR_MAP = 0.3  # from here on, no linear map could gain enough
TRUTH_HANDICAP = 0.02  # where either side could be the odd one, the predictions are likelier
OUTSIDE_SHARE, LEAST_CORNERS = 0.1, 10
CONFIRMED_SHARE = 0.8


def reading_warnings(loaded: LoadedModel, mean_ap: float, cells: np.ndarray) -> list[ReportWarning]:
    """The loader's warnings, less those that the result answers; and any better reading.

    `cells` are those of the confusion matrix.
    """
    warnings = [
        replace(warning, suspect=False)
        if _is_answered(warning, loaded, mean_ap, cells)
        else warning
        for warning in loaded.warnings
    ]
    if loaded.original is None or not loaded.original.count or not len(loaded.data.objects):
        return warnings
    doubts = _Doubts(loaded, loaded.original, mean_ap)
    warning = (
        doubts.other_images()
        or doubts.other_reading()
        or doubts.other_shapes()
        or doubts.other_classes(cells)
        or doubts.truth_outside_images()
    )
    return [*warnings, warning] if warning else warnings


def _is_answered(
    warning: ReportWarning, loaded: LoadedModel, mean_ap: float, cells: np.ndarray
) -> bool:
    """Whether the result shows that the loader's guess was right."""
    if warning.code in ("joined_by_order", "box_convention"):
        return mean_ap >= LOW_MAP
    if warning.code in ("names_differ", "classes_counted_from"):
        return _confirms_classes(loaded, cells)
    return False


def _confirms_classes(loaded: LoadedModel, cells: np.ndarray) -> bool:
    """Whether the objects that are found show that each class was joined to the right one."""
    true, predicted, count = cells[(cells[:, :2] < len(loaded.data.classes)).all(axis=1)].T
    found = np.bincount(true, count)
    right = np.bincount(true, count * (true == predicted))
    classes = len(np.unique(loaded.data.objects.label))
    is_mostly_right = (right >= found / 2) | (found < 2)
    return bool(is_mostly_right.all() and (right > 0).sum() >= CONFIRMED_SHARE * classes > 0)


class _Doubts:
    """Each method tries one kind of mistake, if a cheap sign calls for it."""

    def __init__(self, loaded: LoadedModel, written: OriginalDetections, mean_ap: float) -> None:
        self.loaded, self.written, self.mean_ap = loaded, written, mean_ap
        self.data, self.geometry = loaded.data, loaded.geometry
        self.is_low = mean_ap < LOW_MAP
        self.is_boxes = SCALES_BOXES in self.geometry.options.geometry.traits

    @cached_property
    def trial(self) -> Trial:
        return Trial(self.data, self.written, self.geometry)

    @cached_property
    def as_read(self) -> tuple[Instances, Instances]:
        return self.trial.sides(self.trial.current)

    @cached_property
    def before(self) -> Score:
        return self.trial.score(*self.as_read)

    def _gain(self, after: Score) -> str:
        return f"mAP {after.map:.3f} rather than {self.before.map:.3f}{self.trial.where}"

    def _wins(self, trial: Trial, sides: tuple[Instances, Instances], score: Score) -> bool:
        return trial.is_much_better(score, self.before) and not trial.is_luck(*sides, score)

    def other_images(self) -> ReportWarning | None:
        """Image ids that are also the stems of other images' files."""
        if not self.is_low or (by_name := self.written.joined_by_name()) is None:
            return None
        trial = Trial(self.data, by_name, self.geometry)
        sides = trial.sides(trial.current)
        if not self._wins(trial, sides, score := trial.score(*sides)):
            return None
        message = (
            f"With their image ids read as file names, these predictions score "
            f"{self._gain(score)}. Pass --image-ids names, or --image-ids ids to keep them as ids."
        )
        return make_warning("ambiguous_image_ids", message)

    def other_reading(self) -> ReportWarning | None:
        """A reading that has an option; or else whatever a linear map shows."""
        found = self._linear_fit() if self.mean_ap < FAIR_MAP else None
        readings = self._named_readings(found)
        scores = {r: self.trial.score(*self.trial.sides(r)) for r in readings}
        if best := self._likeliest(scores):
            explains_less = found and self._hits(best) < found.hits - linear_fit.LEAST_GAIN / 2
            if not explains_less:
                return self._reading_warning(best, scores[best])
        if found is None or self.written.options.conventions.box_format:
            return None
        message = (
            f"{found.hits_as_read:.0%} of the top detections lie on an object of their class, and "
            f"{found.hits:.0%} would after one change to all coordinates: "
            f"{linear_fit.describe(found)}. Save them in the ground truth's pixels, from the "
            "top left."
        )
        return make_warning("box_convention", message)

    def _named_readings(self, found: linear_fit.Fit | None) -> list[Reading]:
        data, written = self.data, self.written
        boxes = []
        readings = []
        if self.is_boxes:
            boxes = named.box_readings(data, written, self.is_low or found is not None)
            fitted = named.fitted_scales(found, written) if found else ()
            readings = list(map(Reading, [*boxes, *fitted]))
            readings += named.truth_readings(data, written, boxes) if self.is_low else []
        were_guessed = written.conventions.classes_from != written.options.conventions.classes_from
        are_unknown = {"undeclared_category", "stray_classes"} & {
            w.code for w in self.loaded.warnings
        }
        if self.is_low or were_guessed or are_unknown:
            plain = [box for box in boxes if box.normalized or not box.gives_scale]
            readings += named.class_readings(data, written, plain)
        return list(dict.fromkeys(readings))

    def _likeliest(self, scores: dict[Reading, Score]) -> Reading | None:
        def merit(reading: Reading) -> tuple[bool, float]:
            # That so many true boxes are all valid as corners is no coincidence.
            are_corners = reading.truth_format == "xyxy" and len(self.data.objects) >= LEAST_CORNERS
            return are_corners, scores[reading].map - (
                TRUTH_HANDICAP if reading.truth_format else 0
            )

        better = [r for r, score in scores.items() if self._is_better(r, score)]
        for reading in sorted(better, key=merit, reverse=True)[:3]:
            if not self.trial.is_luck(*self.trial.sides(reading), scores[reading]):
                return reading
        return None

    def _is_better(self, reading: Reading, score: Score) -> bool:
        """Even loose boxes show their format, if many have a negative size as they are read."""
        if self.trial.is_much_better(score, self.before):
            return True
        if not self.is_boxes or reading.conventions.gives_scale or reading.truth_format:
            return False
        are_inside_out = (self.as_read[1].box[:, 2:] < 0).any(axis=1).mean() >= OUTSIDE_SHARE
        return bool(are_inside_out and score.found >= 3 * self.before.found + LEAST_FOUND)

    def _reading_warning(self, reading: Reading, score: Score) -> ReportWarning:
        renumbers = reading.conventions.classes_from != self.written.conventions.classes_from
        message = (
            f"Read another way, these predictions score {self._gain(score)}. If that is how they "
            f"were saved, pass {named.flags_for(reading, self.written)}."
        )
        code = "class_numbering" if renumbers or reading.preset else "box_convention"
        return make_warning(code, message)

    def _pairs(self, reading: Reading) -> linear_fit.TopPairs:
        objects, detections = self.trial.sides(reading)
        rows, candidates = linear_fit.top_detections(objects, detections)
        corners = self.geometry.corners(detections, rows)
        numbers = self.trial.written.scored_boxes()[rows] if self.is_boxes else corners
        distinct, position = np.unique(candidates, return_inverse=True)
        true = self.geometry.corners(objects, distinct)[position.reshape(candidates.shape)]
        size = self.data.images.size[detections.image[rows], ::-1].clip(1)
        pairs = linear_fit.TopPairs(numbers, corners, size, true)
        return pairs.take(np.isfinite(numbers).all(axis=1))

    def _linear_fit(self) -> linear_fit.Fit | None:
        return linear_fit.fit(self._pairs(self.trial.current))

    def _hits(self, reading: Reading) -> float:
        """The share of the top detections that a named reading puts on an object."""
        if (
            reading.preset
            or reading.conventions.classes_from != self.written.conventions.classes_from
        ):
            return 1.0  # it has other pairs
        pairs = self._pairs(reading)
        return linear_fit.hit_share(pairs.corners, pairs)

    def other_shapes(self) -> ReportWarning | None:
        """Conventions that have no option, such as the origin of y or the direction of an angle."""
        if self.mean_ap >= FAIR_MAP:
            return None
        objects, detections = self.as_read
        variants = self.geometry.variants(detections)
        if self.is_boxes and not self.written.options.conventions.box_format:
            variants = named.described_changes(detections, self.data)
        for description, variant in variants:
            score = self.trial.score(objects, variant)
            if self._wins(self.trial, (objects, variant), score):
                message = f"These predictions score {self._gain(score)} {description}."
                return make_warning("box_convention", message)
        return None

    def other_classes(self, cells: np.ndarray) -> ReportWarning | None:
        """Classes that were joined by number, and are found in each other's places."""
        options = self.written.options
        if (
            self.written.fixed_classes
            or options.conventions.classes_from is not None
            or options.matching.class_agnostic
            or options.matching.classes
        ):
            return None
        classes = self.data.classes
        matched = cells_of_objects(cells, classes.ids)
        if matched is None:
            return None
        # --class-map takes the ids in the file, which may not be the truth's.
        as_written = self.written.ids_as_written(self.data)
        warnings = numbering_warnings(
            matched, "objects that are found", classes.by_id, True, as_written
        )
        return next(iter(warnings), None)

    def truth_outside_images(self) -> ReportWarning | None:
        """If both inputs hold corners and are read as widths, the score is good but wrong."""
        data, written = self.data, self.written
        box = data.objects.box
        is_open = written.truth_box_format == "xywh" and not written.options.truth_box_format
        if not (self.is_boxes and is_open and (box[:64, 2:] >= box[:64, :2]).all()):
            return None
        size = data.images.size[data.objects.image][:, ::-1] + 1
        outside = (box[:, :2] + box[:, 2:] > size).any(axis=1)
        fit_as_corners = ((box[:, :2] <= box[:, 2:]) & (box[:, 2:] <= size)).all()
        if not fit_as_corners or outside.sum() < max(LEAST_FOUND, OUTSIDE_SHARE * len(box)):
            return None
        flags = "--truth-box-format xyxy"
        if any(other.box_format == "xyxy" for other in named.box_readings(data, written, False)):
            flags += " --box-format xyxy"
        message = (
            f"{outside.mean():.0%} of the true boxes leave their image as x, y, width and height, "
            f"and none would as corners. If they are corners, pass {flags}."
        )
        return make_warning("box_convention", message)
