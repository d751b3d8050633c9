"""When a low score looks like a file convention and not like the model: try other readings."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, get_args

import numpy as np
from msgspec.structs import replace

from evalkit.compute import rates
from evalkit.compute.backend import NumpyBackend
from evalkit.compute.ranks import ALONE
from evalkit.io.classes.presets import PRESETS
from evalkit.tasks.detection.box_conventions import BoxConventions, BoxFormat
from evalkit.tasks.detection.catalog import SCALES_BOXES
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.geometry.base import Geometry
from evalkit.tasks.detection.load.predictions import LoadedModel, OriginalDetections
from evalkit.tasks.detection.matching.outcomes import find_outcomes
from evalkit.tasks.detection.matching.weighted import MatchCache, WeightedMetrics
from evalkit.tasks.detection.options import MatchingOptions
from evalkit.warning_codes import ReportWarning, make_warning

LOW_MAP = 0.2
PLAUSIBLE_MAP = 0.05  # detections joined to the wrong images do not score this
SAMPLE_DETECTIONS, SAMPLE_IMAGES = 10_000, 300
LEAST_GAIN, LEAST_FACTOR, LEAST_MATCHES = 0.05, 1.5, 3
TRUTH_HANDICAP = 0.02  # where either side could be the odd one, the predictions are likelier
OUTSIDE_SHARE, LEAST_CORNERS = 0.1, 10
INPUT_SIDES = (224, 300, 320, 416, 512, 608, 640, 768, 800, 960, 1024, 1280, 1536)


def with_other_readings(
    loaded: LoadedModel, mean_ap: float, found: list[ReportWarning]
) -> list[ReportWarning]:
    """All warnings of a model: the loader's, those `found` since, and any about its conventions."""
    settled = "ambiguous_image_ids" if mean_ap >= PLAUSIBLE_MAP else None
    warnings = [*(w for w in loaded.warnings if w.code != settled), *found]
    if loaded.original is None or not loaded.original.count or not len(loaded.data.objects):
        return warnings
    undeclared = any(w.code in ("undeclared_category", "stray_classes") for w in warnings)
    return warnings + _better_reading(
        loaded.data, loaded.original, loaded.geometry, mean_ap < LOW_MAP, undeclared
    )


class Reading(NamedTuple):
    """One way to read the two files."""

    conventions: BoxConventions
    truth_format: BoxFormat | None = None
    preset: str = ""  # of --class-map
    agnostic: bool = False  # with all classes as one


class _Trial:
    """Scores readings on a sample of the images."""

    def __init__(
        self, data: DetectionData, written: OriginalDetections, geometry: Geometry
    ) -> None:
        self.options = MatchingOptions(
            area_ranges=(),
            max_dets=(100,),
            sigmas=geometry.options.sigmas,
            boundary_ratio=geometry.options.boundary_ratio,
        )
        self.data = replace(data, ranks=ALONE, owned=None)  # every rank scores the whole sample
        self.geometry, sample = type(geometry)(self.options), _sample(data, written)
        self.objects = data.objects.select(sample[data.objects.image])
        self.written = written.on_images(sample, data.ranks)
        self.where = "" if sample.all() else f" on {int(sample.sum())} of the images"
        self.where += "" if geometry.options.protocol in (None, "coco") else " by COCO's protocol"

    def score(self, reading: Reading) -> float:
        objects, written, host = self.objects, self.written, NumpyBackend()
        truth = (
            _read_truth_as(objects, written, reading.truth_format)
            if reading.truth_format
            else objects
        )
        sides = [truth, written.read(reading.conventions, self.data, reading.preset)]
        if reading.agnostic:
            sides = [replace(side, label=np.zeros_like(side.label)) for side in sides]
        trial = replace(self.data, objects=sides[0], detections=sides[1])
        outcomes = find_outcomes(
            host, trial, self.geometry.similarity(trial), self.options, self.options.cap
        )
        matched = len(np.unique(outcomes.matches.object)) >= min(LEAST_MATCHES, len(objects))
        if not matched and reading != Reading(written.conventions):
            return 0.0
        measured = WeightedMetrics(MatchCache(host, outcomes, self.options))
        return float(np.nan_to_num(rates.mean_defined(measured.ap())))


def _readings(
    data: DetectionData, written: OriginalDetections, is_boxes: bool, is_low: bool, undeclared: bool
) -> list[Reading]:
    """The one that was applied, then the others that are worth a trial."""
    current = written.conventions
    doubts_classes = (
        is_low or undeclared or current.classes_from != written.options.conventions.classes_from
    )
    boxes = [current, *(_box_readings(data, written, is_low) if is_boxes else ())]
    numberings = [current.classes_from, *(_numberings(data, written) if doubts_classes else ())]
    readings = [
        Reading(replace(box, classes_from=first)) for box, first in product(boxes, numberings)
    ]
    # Vary only the ground truth. If both inputs were misread alike, they could overlap more.
    if is_low and is_boxes:
        readings += [Reading(current, name) for name in _truth_formats(data, written)]
    if is_low and len(data.classes) > 1 and not written.fixed_classes:
        readings.append(Reading(current, agnostic=True))
    return readings + [
        Reading(current, preset=name)
        for name in (_presets(data, written) if doubts_classes else ())
    ]


def _better_reading(
    data: DetectionData,
    written: OriginalDetections,
    geometry: Geometry,
    is_low: bool,
    undeclared: bool,
) -> list[ReportWarning]:
    is_boxes = SCALES_BOXES in geometry.options.geometry.traits
    current, *others = _readings(data, written, is_boxes, is_low, undeclared)
    if others:
        trial = _Trial(data, written, geometry)
        before, scores = trial.score(current), {reading: trial.score(reading) for reading in others}
        if best := _likeliest(scores, before, len(data.objects)):
            return [
                _reading_warning(
                    best, written, f"{scores[best]:.3f} rather than {before:.3f}{trial.where}"
                )
            ]
    return _truth_outside_images(data, written) if is_boxes else []


def _likeliest(scores: dict[Reading, float], before: float, objects: int) -> Reading | None:
    """The likeliest of the readings that score much better than the files as written."""

    def merit(reading: Reading) -> float:
        if reading.agnostic:  # it helps any model somewhat
            return scores[reading] / 2 if scores[reading] >= LOW_MAP + 3 * before else 0.0
        return scores[reading] - (TRUTH_HANDICAP if reading.truth_format else 0)

    better = [r for r in scores if merit(r) >= max(before + LEAST_GAIN, before * LEAST_FACTOR)]
    # That so many true boxes are all valid as corners is no coincidence.
    corners = [r for r in better if r.truth_format == "xyxy" and objects >= LEAST_CORNERS]
    return max(corners or better, key=merit, default=None)


def _reading_warning(reading: Reading, written: OriginalDetections, scores: str) -> ReportWarning:
    if reading.agnostic:
        message = (
            f"With all classes as one, these predictions score mAP {scores}. The model may order "
            "its classes in another way: pass its names as --pred-names."
        )
        return make_warning("class_numbering", message)
    what, flags = "Read another way", _flags(reading.conventions, written)
    if reading.preset:
        flags = f"--class-map {reading.preset}"
    if reading.truth_format:
        what, flags = (
            "With the truth's boxes read another way",
            f"--truth-box-format {reading.truth_format}",
        )
    advice = (
        f"pass {flags}" if flags else f"leave out {' '.join(written.options.conventions.flags())}"
    )
    message = (
        f"{what}, these predictions score mAP {scores}. The metrics are for the file as written; "
        f"if that is not what you meant, {advice}."
    )
    renumbers = (
        reading.preset or reading.conventions.classes_from != written.conventions.classes_from
    )
    return make_warning("class_numbering" if renumbers else "box_convention", message)


def _flags(reading: BoxConventions, written: OriginalDetections) -> str:
    current, typed = written.conventions, written.options.conventions.flags()
    flags = [flag for flag in reading.flags() if flag not in current.flags() or flag in typed]
    if written.options.one_box_format and reading.box_format != current.box_format:
        flags.append(f"--truth-box-format {written.truth_box_format}")
    return " ".join(flags)


def _read_truth_as(
    objects: Instances, written: OriginalDetections, box_format: BoxFormat
) -> Instances:
    as_written = BoxConventions(box_format=written.truth_box_format).as_written(objects.box.copy())
    box = BoxConventions(box_format=box_format).pixel_boxes(as_written, np.zeros(0), np.zeros(0))
    return replace(objects, box=box)


def _truth_formats(data: DetectionData, written: OriginalDetections) -> list[BoxFormat]:
    """The other readings under which no true box has a negative size."""
    if written.truth_box_format is None:
        return []
    others = [name for name in get_args(BoxFormat) if name != written.truth_box_format]
    return [n for n in others if (_read_truth_as(data.objects, written, n).box[:, 2:] >= 0).all()]


def _truth_outside_images(data: DetectionData, written: OriginalDetections) -> list[ReportWarning]:
    """Warn of true boxes outside their images.

    If both inputs hold corners and are read as widths, the score is good but wrong.
    """
    box = data.objects.box
    if written.truth_box_format != "xywh" or not (box[:64, 2:] >= box[:64, :2]).all():
        return []
    size = data.images.size[data.objects.image][:, ::-1] + 1
    outside = (box[:, :2] + box[:, 2:] > size).any(axis=1)
    fit_as_corners = ((box[:, :2] <= box[:, 2:]) & (box[:, 2:] <= size)).all()
    if not fit_as_corners or outside.sum() < max(LEAST_MATCHES, OUTSIDE_SHARE * len(box)):
        return []
    message = (
        f"{outside.mean():.0%} of the true boxes leave their image, and none would if they were "
        "corners. They were read as x, y, width and height. If they are corners, pass "
        "--truth-box-format xyxy, and --box-format xyxy if the predictions are too."
    )
    return [make_warning("box_convention", message)]


def _sample(data: DetectionData, written: OriginalDetections) -> np.ndarray:
    images = len(data.images)
    wanted = min(SAMPLE_IMAGES, max(20, SAMPLE_DETECTIONS * images // written.count), images)
    return np.isin(np.arange(images), np.linspace(0, images - 1, wanted).round())


def _numberings(data: DetectionData, written: OriginalDetections) -> list[int]:
    if written.fixed_classes:
        return []
    labels = [written.labels(first, data) for first in (written.conventions.classes_from, 0, 1)]
    return [first for first in (0, 1) if labels[first + 1] != labels[0]]


def _presets(data: DetectionData, written: OriginalDetections) -> list[str]:
    """The presets that map the predicted ids to the true ones."""
    if written.fixed_classes or written.options.conventions.classes_from is not None:
        return []
    predicted, true = set(written.category.values), set(data.classes.ids)
    return [
        name
        for name, (pairs, _) in PRESETS.items()
        if predicted <= pairs.keys() and true >= set(pairs.values())
    ]


def _box_readings(
    data: DetectionData, written: OriginalDetections, is_low: bool
) -> list[BoxConventions]:
    """The other box formats that fit the numbers. For a clean file there is usually none."""
    box = written.some_boxes(2000, data.ranks)
    box = box[~np.isnan(box[:, 0])]
    if written.fixed_boxes or not len(box):
        return []
    current, sized = written.conventions, bool(data.images.size.all())
    ordered = (box[:, 2:] >= box[:, :2]).all(axis=1).mean() > 0.98
    fractions = box.max() <= 2
    formats = [*(["xyxy"] if ordered else []), *(["xywh", "cxcywh"] if is_low or fractions else [])]
    base = BoxConventions(normalized=bool(fractions and sized), classes_from=current.classes_from)
    readings = [replace(base, box_format=name) for name in formats]
    if is_low and sized and not fractions:
        likeliest = replace(base, box_format="xyxy" if ordered else current.box_format)
        readings += _rescalings(likeliest, box, data.images.size)
    return [reading for reading in readings if reading != current]


def _rescalings(
    base: BoxConventions, box: np.ndarray, size: np.ndarray
) -> Iterator[BoxConventions]:
    reach = np.quantile(box[:, 2:] if base.box_format == "xyxy" else box[:, :2] + box[:, 2:], 0.99)
    for side in [side for side in INPUT_SIDES if side >= 0.95 * reach][:3]:
        yield replace(base, resized=(side, side))
        yield replace(base, letterbox=(side, side))
        if (size == size[0]).all():
            yield replace(base, box_scale=round(float(size.max()) / side, 6))
    yield from (replace(base, box_scale=scale) for scale in (0.5, 2.0, 4.0))
