"""Keypoints, which are compared by COCO's object keypoint similarity (OKS)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.compute.backend import Array, Backend
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.data.raw import LARGEST_COORDINATE, RawAnnotations
from evalkit.tasks.detection.data.tallies import Extent
from evalkit.tasks.detection.geometry.base import (
    Drawing,
    Geometry,
    JoinedRows,
    as_corners,
    instance_areas,
)
from evalkit.tasks.detection.geometry.pairs import (
    GroupedRows,
    Pairs,
    Similarity,
    SweepLine,
    no_pairs,
)
from evalkit.tasks.detection.protocols import PERSON_SIGMAS
from evalkit.warning_codes import ReportWarning, make_warning

FORM = "Give 'keypoints': [x, y, visibility, x, y, visibility, ...], as many for every instance."
LARGE_SIGMA = 0.25
LARGEST_FRACTION = 1.5  # a coordinate in fractions of the image may lie a little outside it
# An area that is this many times smaller, or larger, than its box is a placeholder.
TOO_SMALL_BY = 50
TOO_LARGE_BY = 10


class Keypoints(Geometry):
    """The shapes are (instances, points, 3): x, y, and a value above 0 if the point is labelled.

    A missing box is the one around the points.
    """

    @property
    def sigmas(self) -> tuple[float, ...]:
        """Those of --sigmas, else those that the ground truth gives, else COCO's."""
        return self.options.sigmas or PERSON_SIGMAS

    def survey(self, rows: JoinedRows) -> int:
        """How many predictions have anything but just an x and a y for each point."""
        assert rows.raw.points is not None
        if rows.truth is None:
            return 0
        return int((rows.raw.points.length != 2 * rows.truth.shapes.shape[1]).sum())

    def measure(
        self, rows: JoinedRows, survey: int, runtime: Runtime
    ) -> tuple[Instances, np.ndarray]:
        raw = rows.raw
        boxless = raw.boxless()
        if rows.truth is None:
            points = _true_points(raw, rows.warnings)
            self.options = replace(self.options, sigmas=self.options.sigmas or raw.sigmas)
            raw.box[boxless] = _boxes_around(points[boxless], points[boxless, :, 2] > 0)
        else:
            are_all_pairs = survey == 0
            true_length = 3 * rows.truth.shapes.shape[1]
            points = _point_table(raw, true_length, lacks_visibility=are_all_pairs)
            boxless |= raw.is_sized_by_shapes()
            raw.box[boxless] = _boxes_around(points[boxless], True)
        return rows.instances(instance_areas(raw), points), rows.known

    def similarity(self, data: DetectionData) -> Similarity:
        return Oks(data, self.sigmas)

    def settings(self) -> dict[str, Any]:
        return {"sigmas": list(self.sigmas)}

    def hash_columns(self, objects: Instances) -> dict[str, list[np.ndarray]]:
        columns = list(objects.box.T)
        if len(objects):
            columns += list(objects.shapes.reshape(len(objects), -1).T)
        return {"truth": columns}

    def draw(self, instances: Instances, row: int) -> Drawing:
        points = instances.shapes[row]
        shown = points[_is_placed(points, instances)]
        return Drawing(self.box(instances, row), shown[:, :2].tolist())

    def corners(self, instances: Instances, rows: np.ndarray) -> np.ndarray:
        points = instances.shapes[rows]
        return as_corners(_boxes_around(points, _is_placed(points, instances)))

    def tally(self, data: DetectionData) -> Extent:
        """How large the predicted coordinates are."""
        return Extent.of(abs(data.detections.shapes[..., :2]))

    def warnings(self, data: DetectionData, tally: Extent) -> Iterator[ReportWarning]:
        preds_are_fractions = 0 < tally.high <= LARGEST_FRACTION
        largest_true = abs(data.objects.shapes[..., :2]).max(initial=0)
        if preds_are_fractions and largest_true > 2 * LARGEST_FRACTION:
            message = (
                "The predicted keypoints look like fractions of the image, and the true ones are "
                "in pixels. Save them in pixels: in Ultralytics, as keypoints.xy."
            )
            yield make_warning("box_convention", message)
        yield from _placeholder_warnings(data.objects)
        yield from _sigma_warnings(self.sigmas)


def _is_placed(points: np.ndarray, instances: Instances) -> np.ndarray:
    """Every predicted point has a position. A true point has one only if it is labelled."""
    return (points[..., 2] > 0) | (instances.score is not None)


def _sigma_warnings(sigmas: tuple[float, ...]) -> Iterator[ReportWarning]:
    usual = np.median(sigmas)
    if usual <= LARGE_SIGMA:
        return
    message = (
        f"Sigmas around {usual:g} let almost any pose match. COCO's are 0.025 to 0.107: "
        "pycocotools divides the list in its source by 10."
    )
    tenths = np.multiply(PERSON_SIGMAS, 10)
    are_tenths = len(sigmas) == len(tenths) and np.allclose(sigmas, tenths, rtol=0.05)
    yield make_warning("large_sigmas", message, suspect=bool(are_tenths))


def _placeholder_warnings(objects: Instances) -> Iterator[ReportWarning]:
    """OKS is scaled by the area, so one that fits no object makes every pose wrong, or right."""
    box_area = (objects.box[:, 2] + 1) * (objects.box[:, 3] + 1)
    is_odd = (objects.area * TOO_SMALL_BY < box_area) | (objects.area > TOO_LARGE_BY * box_area)
    if 2 * is_odd.sum() > len(objects):
        row = int(is_odd.argmax())
        message = (
            f"Most true areas do not fit their boxes: one is {objects.area[row]:g} in a box of "
            f"{objects.box[row, 2]:g} x {objects.box[row, 3]:g}. OKS is scaled by the area. "
            "Leave 'area' out to have that of the box used."
        )
        yield make_warning("placeholder_areas", message)


def _true_points(truth: RawAnnotations, warnings: list[ReportWarning]) -> np.ndarray:
    """The truth's points. This also flags the objects that have no labelled point."""
    assert truth.points is not None
    assert truth.area is not None
    assert truth.crowd is not None
    _, length, stated = truth.points
    if not length.any():
        fix = "Leave --keypoints out, or give the file of keypoint annotations."
        raise InputError("no annotation has keypoints.", file=truth.path, fix=fix)
    usual_length = int(np.bincount(length[length > 0]).argmax())
    points = _point_table(truth, usual_length, lacks_visibility=False)
    is_labelled = (points[:, :, 2] > 0).any(axis=1)
    truth.flags = truth.flags | {"unlabelled": np.where(stated < 0, ~is_labelled, stated == 0)}

    miscounted = np.flatnonzero((stated == 0) & is_labelled & ~truth.crowd)
    if len(miscounted):
        message = (
            f"{truth.path} says num_keypoints 0 of {counted(len(miscounted), 'annotation')} with "
            f"labelled points (the first is [{miscounted[0]}]). They would not need to be "
            "found. Correct num_keypoints, or leave it out."
        )
        warnings.append(make_warning("keypoints_not_counted", message))
    unsized = int(np.isnan(truth.area).sum())
    if unsized:
        message = (
            f"{truth.path} gives no area for {counted(unsized, 'annotation')}, so OKS is scaled "
            "by the area of the box. That is more lenient than a mask's area, which COCO uses."
        )
        warnings.append(make_warning("area_from_boxes", message))
    return points


def _point_table(raw: RawAnnotations, usual_length: int, lacks_visibility: bool) -> np.ndarray:
    """(n, points, 3), from rows of `usual_length` numbers. An object may have none instead."""
    assert raw.points is not None
    values, length, _ = raw.points
    if lacks_visibility:
        values = np.insert(values.reshape(-1, 2), 2, 1, axis=1)
        length = length * 3 // 2
    is_usual = (length == usual_length) | (raw.is_truth & (length == 0))
    is_wrong = (length % 3 != 0) | ~is_usual
    if is_wrong.any():
        row = int(is_wrong.argmax())
        problem = (
            f"its keypoints are {length[row]} numbers, and most of the truth's are {usual_length}."
        )
        raise raw.error(row, problem, FORM)
    table = np.zeros((len(length), usual_length // 3, 3))
    table[length > 0] = values.reshape(-1, usual_length // 3, 3)
    is_huge = (np.abs(table) > LARGEST_COORDINATE).any(axis=(1, 2))
    if is_huge.any():
        problem = "a keypoint's coordinates are too large for any image."
        raise raw.error(int(is_huge.argmax()), problem, FORM)
    return table


def _boxes_around(points: np.ndarray, is_used: np.ndarray | bool) -> np.ndarray:
    """(n, 4) the xywh box around each row's used points. It is all 0 if there are none."""
    where = np.broadcast_to(is_used, points.shape[:2])[..., None]
    low = points[..., :2].min(axis=1, where=where, initial=np.inf)
    high = points[..., :2].max(axis=1, where=where, initial=-np.inf)
    return np.nan_to_num(np.hstack([low, high - low]), posinf=0, neginf=0)


class Oks:
    """The `Similarity` of keypoints. Its operations are pycocotools', in the same order."""

    def __init__(self, data: DetectionData, sigmas: tuple[float, ...]) -> None:
        self.objects = data.objects
        self.preds = data.detections.shapes
        points = data.objects.shapes.shape[1]
        if len(sigmas) not in (1, points):
            raise InputError(
                f"the truth has {points} keypoints per object, and there are {len(sigmas)} sigmas.",
                fix="Pass --sigmas with one for each keypoint, or one for all; or list them "
                "in the data.yaml as kpt_oks_sigmas. The default is COCO's 17 sigmas for "
                "a person.",
            )
        self.variance = (np.array(sigmas) * 2) ** 2

    def pairs(
        self, xp: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        if not len(detections.rows) or not len(objects.rows):
            return no_pairs(xp)
        preds = xp.put(self.preds)
        truth = xp.put(self.objects.shapes)[objects.rows]
        box = xp.put(self.objects.box)[objects.rows]
        area = xp.put(self.objects.area)[objects.rows]
        variance = xp.put(self.variance)

        def sift(detection: Array, obj: Array) -> Pairs:
            pred_points = preds[detections.rows[detection]]
            oks = _oks(xp, pred_points, truth[obj], box[obj], area[obj], variance)
            return Pairs(detection, obj, oks).select(xp.nonzero(oks >= floor))

        # A few correct points are enough for a match, so the sweep must rule no pair out. Every
        # shape is given the same place on its line.
        def bounds(block: slice) -> tuple[Array, Array]:
            origin = xp.zeros(block.stop - block.start, "float64")
            return origin, origin

        origin = xp.zeros(len(objects.rows), "float64")
        return SweepLine(xp, objects.group, origin, origin).search(detections.group, bounds, sift)


def _oks(
    xp: Backend, preds: Array, truth: Array, box: Array, area: Array, variance: Array
) -> Array:
    """Row by row: the mean of exp(-d^2 / (2 * area * variance)) over the labelled points.

    If an object has no labelled point, d is the distance to its box, widened by its size each way.
    """
    is_labelled = truth[:, :, 2] > 0
    is_blank = (xp.sum(is_labelled, 1) == 0)[:, None]

    def distance(axis: int) -> Array:
        position = preds[:, :, axis]
        start = box[:, axis, None]
        side = box[:, axis + 2, None]
        before_box = xp.clip(start - side - position, 0, None)
        beyond_box = xp.clip(position - (start + side * 2), 0, None)
        return xp.where(is_blank, before_box + beyond_box, position - truth[:, :, axis])

    error = (distance(0) ** 2 + distance(1) ** 2) / variance
    closeness = xp.exp(-(error / (area[:, None] + float(np.spacing(1))) / 2))
    is_used = is_labelled | is_blank
    return xp.sum(closeness * is_used, 1) / xp.floats(xp.sum(is_used, 1))
