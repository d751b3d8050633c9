"""Keypoints, as (instances, points, 3): x, y, and above 0 if labelled. Compared by OKS."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.compute.backend import Array, Backend
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.data.raw import LARGEST_COORDINATE, RawAnnotations
from evalkit.tasks.detection.geometry.base import Drawing, Geometry, JoinedRows, instance_areas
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
LARGE_SIGMA, LARGEST_FRACTION = 0.25, 1.5


class Keypoints(Geometry):
    def measure(self, rows: JoinedRows, runtime: Runtime) -> tuple[Instances, np.ndarray]:
        """A missing box is that around the points."""
        raw = rows.raw
        boxless = np.isnan(raw.box[:, 0])
        if rows.truth is None:
            points = _true_points(raw, rows.warnings)
            self.options = replace(self.options, sigmas=self.options.sigmas or raw.sigmas)
            raw.box[boxless] = _extent(points[boxless], points[boxless, :, 2] > 0)
        else:
            points = _table(raw, 3 * rows.truth.shapes.shape[1])
            boxless |= raw.is_sized_by_shapes()
            raw.box[boxless] = _extent(points[boxless], True)
        return rows.instances(instance_areas(raw), points), rows.known

    @property
    def sigmas(self) -> tuple[float, ...]:
        return self.options.sigmas or PERSON_SIGMAS

    def similarity(self, data: DetectionData) -> Similarity:
        return Oks(data, self.sigmas)

    def hash_columns(self, objects: Instances) -> dict[str, list[np.ndarray]]:
        points = objects.shapes.reshape(len(objects), -1).T if len(objects) else []
        return {"truth": [*objects.box.T, *points]}

    def draw(self, instances: Instances, row: int) -> Drawing:
        points = instances.shapes[row]
        shown = (points[:, 2] > 0) | (instances.score is not None)
        return Drawing(self.box(instances, row), points[shown, :2].tolist())

    def corners(self, instances: Instances, rows: np.ndarray) -> np.ndarray:
        points = instances.shapes[rows]
        box = _extent(points, (points[:, :, 2] > 0) | (instances.score is not None))
        return np.hstack([box[:, :2], box[:, :2] + box[:, 2:]])

    def settings(self) -> dict[str, Any]:
        return {"sigmas": list(self.sigmas)}

    def warnings(self, data: DetectionData) -> Iterator[ReportWarning]:
        true, predicted = (abs(side.shapes[..., :2]) for side in (data.objects, data.detections))
        if (
            0
            < data.ranks.extent("points", predicted)[1]
            <= LARGEST_FRACTION
            < true.max(initial=0) / 2
        ):
            message = (
                "The predicted keypoints look like fractions of the image, and the true ones are "
                "in pixels. Save them in pixels: in Ultralytics, as keypoints.xy."
            )
            yield make_warning("box_convention", message)
        yield from _placeholder_warnings(data.objects)
        if (usual := np.median(self.sigmas)) > LARGE_SIGMA:
            message = (
                f"Sigmas around {usual:g} let almost any pose match. COCO's are 0.025 to 0.107: "
                "pycocotools divides the list in its source by 10."
            )
            are_tenths = len(self.sigmas) == len(PERSON_SIGMAS) and np.allclose(
                self.sigmas, np.multiply(PERSON_SIGMAS, 10), 0.05
            )
            yield make_warning("large_sigmas", message, suspect=bool(are_tenths))


def _placeholder_warnings(objects: Instances) -> Iterator[ReportWarning]:
    """OKS is scaled by the area, so one that fits no object makes every pose wrong, or right."""
    box_area = (objects.box[:, 2] + 1) * (objects.box[:, 3] + 1)
    is_odd = (objects.area * 50 < box_area) | (objects.area > 10 * box_area)
    if 2 * is_odd.sum() > len(objects):
        row = int(is_odd.argmax())
        message = (
            f"Most true areas do not fit their boxes: one is {objects.area[row]:g} in a box of "
            f"{objects.box[row, 2]:g} x {objects.box[row, 3]:g}. OKS is scaled by the area. "
            "Leave 'area' out to have that of the box used."
        )
        yield make_warning("placeholder_areas", message)


def _true_points(truth: RawAnnotations, warnings: list[ReportWarning]) -> np.ndarray:
    """It also flags the objects that have no labelled point."""
    assert truth.points is not None
    assert truth.area is not None
    assert truth.crowd is not None
    _, lengths, stated = truth.points
    if not lengths.any():
        fix = "Leave --keypoints out, or give the file of keypoint annotations."
        raise InputError("no annotation has keypoints.", file=truth.path, fix=fix)
    points = _table(truth, int(np.bincount(lengths[lengths > 0]).argmax()))
    labelled = (points[:, :, 2] > 0).any(axis=1)
    truth.flags = truth.flags | {"unlabelled": np.where(stated < 0, ~labelled, stated == 0)}
    if len(denied := np.flatnonzero((stated == 0) & labelled & ~truth.crowd)):
        message = (
            f"{truth.path} says num_keypoints 0 of {counted(len(denied), 'annotation')} with "
            f"labelled points (the first is [{denied[0]}]). They would not need to be "
            "found. Correct num_keypoints, or leave it out."
        )
        warnings.append(make_warning("keypoints_not_counted", message))
    if unsized := int(np.isnan(truth.area).sum()):
        message = (
            f"{truth.path} gives no area for {counted(unsized, 'annotation')}, so OKS is scaled "
            "by the area of the box. That is more lenient than a mask's area, which COCO uses."
        )
        warnings.append(make_warning("area_from_boxes", message))
    return points


def _table(raw: RawAnnotations, usual: int) -> np.ndarray:
    assert raw.points is not None
    values, length, _ = raw.points
    may_lack = raw.score is None
    if not may_lack and not raw.ranks.count("not pairs", (3 * length != 2 * usual).sum()):  # x, y
        values, length = np.insert(values.reshape(-1, 2), 2, 1, axis=1), length * 3 // 2
    if (wrong := (length % 3 != 0) | ((length != usual) & ~(may_lack & (length == 0)))).any():
        row = int(wrong.argmax())
        problem = f"its keypoints are {length[row]} numbers, and most of the truth's are {usual}."
        raise raw.error(row, problem, FORM)
    table = np.zeros((len(length), usual // 3, 3))
    table[length > 0] = values.reshape(-1, usual // 3, 3)
    if (huge := (np.abs(table) > LARGEST_COORDINATE).any(axis=(1, 2))).any():
        raise raw.error(
            int(huge.argmax()), "a keypoint's coordinates are too large for any image.", FORM
        )
    return table


def _extent(points: np.ndarray, used: np.ndarray | bool) -> np.ndarray:
    where = np.broadcast_to(used, points.shape[:2])[..., None]
    low = points[..., :2].min(axis=1, where=where, initial=np.inf)
    high = points[..., :2].max(axis=1, where=where, initial=-np.inf)
    return np.nan_to_num(np.hstack([low, high - low]), posinf=0, neginf=0)


class Oks:
    """Object keypoint similarity, in the operations of pycocotools."""

    def __init__(self, data: DetectionData, sigmas: tuple[float, ...]) -> None:
        self.objects, self.true = data.objects, data.objects.shapes
        self.predicted = data.detections.shapes
        if len(sigmas) not in (1, points := self.true.shape[1]):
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
        predicted, variance = xp.put(self.predicted), xp.put(self.variance)
        true, box, area = (
            xp.put(column)[objects.rows]
            for column in (self.true, self.objects.box, self.objects.area)
        )

        def sift(detection: Array, obj: Array) -> Pairs:
            ours, theirs = predicted[detections.rows[detection]], true[obj]
            labelled = theirs[:, :, 2] > 0
            blank = (xp.sum(labelled, 1) == 0)[:, None]

            def offset(axis: int) -> Array:
                """Without any labelled point: to the object's box, widened by its size each way."""
                at, start, side = (
                    ours[:, :, axis],
                    box[obj][:, axis, None],
                    box[obj][:, axis + 2, None],
                )
                outside = xp.clip(start - side - at, 0, None) + xp.clip(
                    at - (start + side * 2), 0, None
                )
                return xp.where(blank, outside, at - theirs[:, :, axis])

            error = (offset(0) ** 2 + offset(1) ** 2) / variance
            closeness = xp.exp(-(error / (area[obj][:, None] + float(np.spacing(1))) / 2))
            used = labelled | blank
            oks = xp.sum(closeness * used, 1) / xp.floats(xp.sum(used, 1))
            return Pairs(detection, obj, oks).select(xp.nonzero(oks >= floor))

        def anywhere(block: slice) -> tuple[Array, Array]:
            """Unbounded extents.

            A few correct points are enough for a match, so no pair is ruled out.
            """
            origin = xp.zeros(block.stop - block.start, "float64")
            return origin, origin

        origin = xp.zeros(len(objects.rows), "float64")
        return SweepLine(xp, objects.group, origin, origin).search(detections.group, anywhere, sift)
