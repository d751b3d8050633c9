"""The warning that a low score comes from how a file is read, and not from the model."""

from functools import cached_property

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.misnumbering import cells_of_objects, numbering_warnings
from evalkit.tasks.detection.catalog import SCALES_BOXES
from evalkit.tasks.detection.checks.readings import linear_fit, named
from evalkit.tasks.detection.checks.readings.trial import LEAST_MATCHED, Reading, Score, Trial
from evalkit.tasks.detection.data.instances import Instances
from evalkit.tasks.detection.load.original import OriginalDetections
from evalkit.tasks.detection.load.predictions import LoadedModel
from evalkit.warning_codes import ReportWarning, make_warning

LOW_MAP = 0.2  # from here on, the files are surely joined rightly
FAIR_MAP = 0.3  # from here on, no linear map could gain enough
TRUTH_HANDICAP = 0.02  # where either side could be the odd one, the predictions are likelier
ODD_SHARE = 0.1  # so many boxes of negative size, or outside their image, are no accident
LEAST_CORNERS = 10  # that so many true boxes are all valid as corners is no coincidence
CONFIRMED_SHARE = 0.8  # of the classes, which must have an object that is found in its own class
READINGS_CHECKED = 3  # only the likeliest are checked for luck
FIRST_BOXES = 64  # a look at these rules out most ground truths as corners


def reading_warnings(loaded: LoadedModel, mean_ap: float, cells: np.ndarray) -> list[ReportWarning]:
    """The loader's warnings, and one more if the files score far better when read another way.

    A guess of the loader's that the result confirms is no longer suspect. `cells` are those of the
    confusion matrix.
    """
    warnings = []
    for warning in loaded.warnings:
        is_confirmed = _is_confirmed(warning, loaded, mean_ap, cells)
        warnings.append(replace(warning, suspect=False) if is_confirmed else warning)
    if loaded.original is None or not loaded.original.count or not len(loaded.data.objects):
        return warnings
    doubts = _Doubts(loaded, loaded.original, mean_ap)
    doubt = (
        doubts.other_images()
        or doubts.other_reading()
        or doubts.other_shapes()
        or doubts.other_classes(cells)
        or doubts.truth_outside_images()
    )
    if doubt:
        warnings.append(doubt)
    return warnings


def _is_confirmed(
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
    is_between_classes = (cells[:, :2] < len(loaded.data.classes)).all(axis=1)  # not background
    truth, preds, count = cells[is_between_classes].T
    located = np.bincount(truth, count)
    right = np.bincount(truth, count * (truth == preds))
    is_mostly_right = (right >= located / 2) | (located < 2)
    classes_with_objects = len(np.unique(loaded.data.objects.label))
    are_enough_right = (right > 0).sum() >= CONFIRMED_SHARE * classes_with_objects > 0
    return bool(is_mostly_right.all() and are_enough_right)


class _Doubts:
    """Each public method tries one kind of mistake, if a cheap sign calls for it."""

    def __init__(self, loaded: LoadedModel, original: OriginalDetections, mean_ap: float) -> None:
        self.data = loaded.data
        self.geometry = loaded.geometry
        self.warning_codes = {warning.code for warning in loaded.warnings}
        self.original = original
        self.given = original.options.conventions  # by the user
        self.mean_ap = mean_ap
        self.is_low = mean_ap < LOW_MAP
        self.takes_box_options = SCALES_BOXES in self.geometry.options.geometry.traits

    @cached_property
    def trial(self) -> Trial:
        return Trial(self.data, self.original, self.geometry)

    @cached_property
    def as_read(self) -> tuple[Instances, Instances]:
        return self.trial.sides(self.trial.applied)

    @cached_property
    def score_as_read(self) -> Score:
        return self.trial.score(*self.as_read)

    def other_images(self) -> ReportWarning | None:
        """Image ids that are also the stems of other images' files."""
        by_name = self.original.joined_by_name() if self.is_low else None
        if by_name is None:
            return None
        trial = Trial(self.data, by_name, self.geometry)
        score = self._winning_score(trial, *trial.sides(trial.applied))
        if score is None:
            return None
        message = (
            f"With their image ids read as file names, these predictions score "
            f"{self._gain(score)}. Pass --image-ids names, or --image-ids ids to keep them as ids."
        )
        return make_warning("ambiguous_image_ids", message)

    def other_reading(self) -> ReportWarning | None:
        """A reading that has an option; or else whatever a linear map shows."""
        fit = None
        if self.mean_ap < FAIR_MAP:
            fit = linear_fit.fit_map(self._top_pairs(self.trial.applied))
        scores = {
            reading: self.trial.score(*self.trial.sides(reading))
            for reading in self._named_readings(fit)
        }
        best = self._likeliest(scores)
        if best and not (fit and self._explains_less(best, fit)):
            return self._reading_warning(best, scores[best])
        if fit is None or self.given.box_format:
            return None
        message = (
            f"{fit.hits_as_read:.0%} of the top detections lie on an object of their class, and "
            f"{fit.hits:.0%} would after one change to all coordinates: "
            f"{linear_fit.describe(fit)}. Save them in the ground truth's pixels, from the "
            "top left."
        )
        return make_warning("box_convention", message)

    def other_shapes(self) -> ReportWarning | None:
        """Conventions that have no option, such as the origin of y or the direction of an angle."""
        if self.mean_ap >= FAIR_MAP:
            return None
        objects, detections = self.as_read
        if self.takes_box_options and not self.given.box_format:
            variants = named.described_changes(detections, self.data)
        else:
            variants = self.geometry.variants(detections)
        for description, variant in variants:
            score = self._winning_score(self.trial, objects, variant)
            if score is not None:
                message = f"These predictions score {self._gain(score)} {description}."
                return make_warning("box_convention", message)
        return None

    def other_classes(self, cells: np.ndarray) -> ReportWarning | None:
        """Classes that were joined by number, and are found in each other's places."""
        if self.original.fixed_classes or self.given.classes_from is not None:
            return None
        matching = self.original.options.matching
        if matching.class_agnostic or matching.classes:
            return None
        classes = self.data.classes
        object_cells = cells_of_objects(cells, classes.ids)
        if object_cells is None:
            return None
        # --class-map takes the ids in the file, which may not be the truth's.
        as_written = self.original.ids_as_written(self.data)
        warnings = numbering_warnings(
            object_cells, "objects that are found", classes.by_id, True, as_written
        )
        return next(iter(warnings), None)

    def truth_outside_images(self) -> ReportWarning | None:
        """If both inputs hold corners and are read as widths, the score is good but wrong."""
        original = self.original
        was_assumed = original.truth_box_format == "xywh" and not original.options.truth_box_format
        if not self.takes_box_options or not was_assumed:
            return None
        objects = self.data.objects
        first_two = objects.box[:, :2]
        last_two = objects.box[:, 2:]
        if not (first_two[:FIRST_BOXES] <= last_two[:FIRST_BOXES]).all():
            return None
        size = self.data.images.size[objects.image][:, ::-1] + 1
        is_outside = (first_two + last_two > size).any(axis=1)
        fit_as_corners = ((first_two <= last_two) & (last_two <= size)).all()
        if not fit_as_corners or is_outside.sum() < max(LEAST_MATCHED, ODD_SHARE * len(objects)):
            return None
        flags = "--truth-box-format xyxy"
        pred_readings = named.box_readings(self.data, original, is_low=False)
        if any(reading.box_format == "xyxy" for reading in pred_readings):
            flags += " --box-format xyxy"
        message = (
            f"{is_outside.mean():.0%} of the true boxes leave their image as x, y, width and "
            f"height, and none would as corners. If they are corners, pass {flags}."
        )
        return make_warning("box_convention", message)

    def _gain(self, after: Score) -> str:
        return f"mAP {after.map:.3f} rather than {self.score_as_read.map:.3f}{self.trial.scope}"

    def _winning_score(
        self, trial: Trial, objects: Instances, detections: Instances
    ) -> Score | None:
        """Their score, if it is much better than the one as read, and not by luck."""
        score = trial.score(objects, detections)
        if not trial.is_much_better(score, self.score_as_read):
            return None
        return None if trial.is_luck(objects, detections, score) else score

    def _named_readings(self, fit: linear_fit.Fit | None) -> list[Reading]:
        """The readings with an option that are worth a trial."""
        data = self.data
        original = self.original
        box_readings = []
        readings: list[Reading] = []
        if self.takes_box_options:
            box_readings = named.box_readings(data, original, self.is_low or fit is not None)
            readings += map(Reading, box_readings)
            if fit:
                readings += map(Reading, named.fitted_scales(fit, original))
            if self.is_low:
                readings += named.truth_readings(data, original, box_readings)
        were_classes_guessed = original.conventions.classes_from != self.given.classes_from
        has_unknown_classes = self.warning_codes & {"undeclared_category", "stray_classes"}
        if self.is_low or were_classes_guessed or has_unknown_classes:
            plain = [boxes for boxes in box_readings if boxes.normalized or not boxes.gives_scale]
            readings += named.class_readings(data, original, plain)
        return list(dict.fromkeys(readings))

    def _likeliest(self, scores: dict[Reading, Score]) -> Reading | None:
        def merit(reading: Reading) -> tuple[bool, float]:
            are_corners = reading.truth_format == "xyxy" and len(self.data.objects) >= LEAST_CORNERS
            handicap = TRUTH_HANDICAP if reading.truth_format else 0
            return are_corners, scores[reading].map - handicap

        better = [reading for reading, score in scores.items() if self._is_better(reading, score)]
        for reading in sorted(better, key=merit, reverse=True)[:READINGS_CHECKED]:
            if not self.trial.is_luck(*self.trial.sides(reading), scores[reading]):
                return reading
        return None

    def _is_better(self, reading: Reading, score: Score) -> bool:
        """Even loose boxes show their format, if many have a negative size as they are read."""
        if self.trial.is_much_better(score, self.score_as_read):
            return True
        if not self.takes_box_options or reading.conventions.gives_scale or reading.truth_format:
            return False
        _, detections = self.as_read
        if not len(detections):  # all lie on images that are left out
            return False
        are_inside_out = (detections.box[:, 2:] < 0).any(axis=1).mean() >= ODD_SHARE
        matches_far_more = score.matched >= 3 * self.score_as_read.matched + LEAST_MATCHED
        return bool(are_inside_out and matches_far_more)

    def _renumbers_classes(self, reading: Reading) -> bool:
        applied = self.original.conventions
        return bool(reading.preset) or reading.conventions.classes_from != applied.classes_from

    def _explains_less(self, reading: Reading, fit: linear_fit.Fit) -> bool:
        """Whether the reading puts clearly fewer top detections on an object than the fit does."""
        if self._renumbers_classes(reading):
            return False  # it has other pairs, so the two cannot be compared
        pairs = self._top_pairs(reading)
        return linear_fit.hit_share(pairs.corners, pairs) < fit.hits - linear_fit.LEAST_GAIN / 2

    def _reading_warning(self, reading: Reading, score: Score) -> ReportWarning:
        message = (
            f"Read another way, these predictions score {self._gain(score)}. If that is how they "
            f"were saved, pass {named.flags_for(reading, self.original)}."
        )
        code = "class_numbering" if self._renumbers_classes(reading) else "box_convention"
        return make_warning(code, message)

    def _top_pairs(self, reading: Reading) -> linear_fit.TopPairs:
        objects, detections = self.trial.sides(reading)
        rows, candidates = linear_fit.top_detections(objects, detections)
        corners = self.geometry.corners(detections, rows)
        numbers = self.trial.original.scored_boxes()[rows] if self.takes_box_options else corners
        distinct, position = np.unique(candidates, return_inverse=True)
        truth = self.geometry.corners(objects, distinct)[position.reshape(candidates.shape)]
        size = self.data.images.size[detections.image[rows], ::-1].clip(1)
        pairs = linear_fit.TopPairs(numbers, corners, size, truth)
        return pairs.take(np.isfinite(numbers).all(axis=1))
