"""Oriented boxes. They are compared as quadrilaterals, on the CPU whatever the device."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit import _native
from evalkit.compute.arrays import even_blocks
from evalkit.compute.backend import Array, Backend
from evalkit.compute.runtime import Runtime
from evalkit.compute.threads import map_on_threads
from evalkit.errors import counted
from evalkit.tasks.detection.data import quadrilaterals
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.data.raw import LARGEST_COORDINATE, NumberLists, RawAnnotations
from evalkit.tasks.detection.data.tallies import Extent
from evalkit.tasks.detection.geometry.base import Drawing, Geometry, JoinedRows
from evalkit.tasks.detection.geometry.pairs import (
    GroupedRows,
    HostSimilarity,
    Pairs,
    Similarity,
    SweepLine,
)
from evalkit.warning_codes import ReportWarning, make_warning

FORM = "An oriented box is four corners, as x1 y1 ... x4 y4, or cx, cy, w, h and an angle."
# How many numbers each of those two forms has.
AS_CORNERS = 8
WITH_ANGLE = 5
RADIANS = {"radians": 1.0, "degrees": np.pi / 180, "degrees-ccw": -np.pi / 180}
FULL_TURN = 6.3  # radians, with room for rounding
LEAST_ANGLES = 5  # fewer than these may all be small by chance
ROWS_AT_ONCE = 1 << 13


class AngleSurvey(NamedTuple):
    """The angles of the boxes that are given with one, whatever their unit."""

    turned: int  # how many are not 0
    sizes: Extent  # of their absolute values


class OrientedBoxes(Geometry):
    """The shapes are (instances, 4, 2) corners.

    An instance's size is the area of its quadrilateral, whatever the file states.
    """

    def survey(self, rows: JoinedRows) -> AngleSurvey:
        assert rows.raw.numbers is not None
        angles = _angle_sizes(rows.raw.numbers)
        return AngleSurvey(int(np.count_nonzero(angles)), Extent.of(angles))

    def measure(
        self, rows: JoinedRows, survey: AngleSurvey, runtime: Runtime
    ) -> tuple[Instances, np.ndarray]:
        raw = rows.raw
        assert raw.numbers is not None
        unit = self.options.angle_unit or "radians"
        _check_numbers(raw, raw.numbers)
        corners = _corners(raw, raw.numbers, RADIANS[unit], runtime.threads)
        if unit == "radians":
            _refuse_degrees(raw, raw.numbers, survey)
        else:
            rows.warnings.extend(_radians_warnings(raw, survey))
        area = _normalise(raw, corners, runtime.threads)
        if raw.is_truth:  # so that its hash does not depend on the order of the corners
            corners = quadrilaterals.from_leftmost(corners)
            area = abs(quadrilaterals.areas(corners))
        return replace(rows.instances(area, corners), area=area), rows.known

    def similarity(self, data: DetectionData) -> Similarity:
        return self.in_bands(OrientedIou(data, self.options.rules.strict), data)

    def hash_columns(self, objects: Instances) -> dict[str, list[np.ndarray]]:
        return {"truth": list(objects.shapes.reshape(-1, AS_CORNERS).T)}

    def draw(self, instances: Instances, row: int) -> Drawing:
        return Drawing(self.box(instances, row), outline=instances.shapes[row].tolist())

    def variants(self, detections: Instances) -> Iterator[tuple[str, Instances]]:
        centre = detections.shapes.mean(axis=1, keepdims=True)
        x, y = np.moveaxis(detections.shapes - centre, 2, 0)
        offsets = {
            "with their angles turning the other way. Negate them, or see --angle-unit": (x, -y),
            "with each width and height swapped. Add a quarter turn to the angles": (-y, x),
        }
        for description, offset in offsets.items():
            corners = centre + np.stack(offset, axis=2)
            quadrilaterals.normalise(corners)
            low, high = quadrilaterals.extents(corners)
            yield description, replace(detections, shapes=corners, box=np.hstack([low, high - low]))

    def tally(self, data: DetectionData) -> int:
        """How many predicted boxes have no area."""
        return int((data.detections.area == 0).sum())

    def warnings(self, data: DetectionData, tally: int) -> Iterator[ReportWarning]:
        flat_objects = np.flatnonzero(data.objects.area == 0)
        if len(flat_objects):
            image = data.images.ids[data.objects.image[flat_objects[0]]]
            message = (
                f"No model can find {counted(len(flat_objects), 'true box')} without any area, "
                f"first on image {image!r}. Correct or delete them."
            )
            yield make_warning("empty_true_boxes", message)
        if tally:
            message = f"{counted(tally, 'predicted box')} without any area can match nothing."
            yield make_warning("empty_boxes", message)


def _angle_sizes(numbers: NumberLists) -> np.ndarray:
    """The absolute angle of each box that has one. It is the last of the box's numbers."""
    stops = numbers.length.cumsum()[numbers.length == WITH_ANGLE]
    return abs(numbers.values[stops - 1])


def _check_numbers(raw: RawAnnotations, numbers: NumberLists) -> None:
    values, length = numbers
    is_wrong = (length != AS_CORNERS) & (length != WITH_ANGLE)
    if is_wrong.any():
        row = int(is_wrong.argmax())
        problem = "it has no oriented box."
        if length[row]:
            problem = f"its shape has {length[row]} numbers."
        raise raw.error(row, problem, f"{FORM} For upright boxes, leave --oriented out.")
    if max(values.max(initial=0), -values.min(initial=0)) > LARGEST_COORDINATE:
        row = int(np.cumsum(length).searchsorted(abs(values).argmax(), "right"))
        raise raw.error(row, "a corner's coordinates are too large for any image.", FORM)


def _refuse_degrees(raw: RawAnnotations, numbers: NumberLists, survey: AngleSurvey) -> None:
    """Refuse the widest angle if it cannot be in radians, and is among these rows."""
    widest = survey.sizes.high
    if widest <= FULL_TURN:
        return
    rows = np.flatnonzero(numbers.length == WITH_ANGLE)[_angle_sizes(numbers) == widest]
    if len(rows):
        problem = f"its angle {widest:g} is more than a full turn in radians."
        raise raw.error(int(rows[0]), problem, "Pass --angle-unit degrees.")


def _radians_warnings(raw: RawAnnotations, survey: AngleSurvey) -> Iterator[ReportWarning]:
    """Warn if angles that are read as degrees are all small enough to be radians."""
    widest = survey.sizes.high
    if survey.turned >= LEAST_ANGLES and widest <= FULL_TURN:
        message = (
            f"No angle in {raw.path} is over {widest:.3g} degrees. If they are radians, pass "
            "--angle-unit radians."
        )
        yield make_warning("box_convention", message)


def _corners(
    raw: RawAnnotations, numbers: NumberLists, radians_per_unit: float, threads: int
) -> np.ndarray:
    """(n, 4, 2) the corners of all rows, in whichever form each is given."""
    values, length = numbers
    has_angle = length == WITH_ANGLE
    if not has_angle.any():
        return values.reshape(-1, 4, 2)
    is_mixed = not has_angle.all()
    boxes = values[np.repeat(has_angle, length)] if is_mixed else values
    boxes = boxes.reshape(-1, WITH_ANGLE)
    is_negative = (boxes[:, 2] < 0) | (boxes[:, 3] < 0)
    if is_negative.any():
        row = int(np.flatnonzero(has_angle)[is_negative.argmax()])
        raise raw.error(row, "its width or height is negative.", FORM)
    turned = np.empty((len(boxes), 4, 2))

    def turn(block: slice) -> None:
        radians = boxes[block, 4] * radians_per_unit
        turned[block] = quadrilaterals.from_rotated(boxes[block, :4], radians)

    list(map_on_threads(turn, even_blocks(len(boxes), ROWS_AT_ONCE), threads))
    if not is_mixed:
        return turned
    corners = np.empty((len(length), 4, 2))
    corners[has_angle] = turned
    corners[~has_angle] = values[np.repeat(~has_angle, length)].reshape(-1, 4, 2)
    return corners


def _normalise(raw: RawAnnotations, corners: np.ndarray, threads: int) -> np.ndarray:
    """Put the corners in order, set the upright boxes around them, and return their areas."""
    area = np.empty(len(raw))

    def normalise_block(block: slice) -> None:
        area[block], is_crossing = quadrilaterals.normalise(corners[block])
        if is_crossing.any():
            fix = "List the corners in their order around the box, either way."
            raise raw.error(block.start + int(is_crossing.argmax()), "its sides cross.", fix)
        low, high = quadrilaterals.extents(corners[block])
        raw.box[block, :2] = low
        raw.box[block, 2:] = high - low

    list(map_on_threads(normalise_block, even_blocks(len(raw), ROWS_AT_ONCE), threads))
    return area


class OrientedIou(HostSimilarity):
    """The `Similarity` of oriented boxes. If `strict`, an IoU must exceed a threshold to pass."""

    def __init__(self, data: DetectionData, strict: bool) -> None:
        assert data.objects.crowd is not None
        self.preds = data.detections
        self.truth = data.objects
        self.crowd = data.objects.crowd
        self.strict = strict

    def host_pairs(
        self, host: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        if host.native:
            sides = self.preds.shapes, self.truth.shapes, self.crowd
            columns = _native.kernels.oriented_pairs(
                detections, objects, *sides, floor, host.threads
            )
            pairs = Pairs(*columns)
        else:
            pairs = self._swept(host, detections, objects, floor)
        if not self.strict:
            return pairs
        # The next lower float fails a threshold that the IoU only equals.
        pairs = replace(pairs, similarity=np.nextafter(pairs.similarity, 0))
        return pairs.select(pairs.similarity >= floor)

    def _swept(
        self, host: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        def bounds(block: slice) -> tuple[Array, Array]:
            box = self.preds.box[detections.rows[block]]
            return box[:, 0], box[:, 0] + box[:, 2]

        def sift(detection: Array, obj: Array) -> Pairs:
            iou = self._iou(detections.rows[detection], objects.rows[obj])
            return Pairs(detection, obj, iou).select(iou >= floor)

        left, _, width, _ = self.truth.box[objects.rows].T
        sweep = SweepLine(host, objects.group, left, left + width)
        return sweep.search(detections.group, bounds, sift)

    def _iou(self, pred_rows: np.ndarray, truth_rows: np.ndarray) -> np.ndarray:
        """The IoU of each pair. Those that lie above each other are not clipped at all."""
        _, pred_top, _, pred_height = self.preds.box[pred_rows].T
        _, truth_top, _, truth_height = self.truth.box[truth_rows].T
        overlap_in_y = (pred_top < truth_top + truth_height) & (truth_top < pred_top + pred_height)
        near = np.flatnonzero(overlap_in_y)
        iou = np.zeros(len(pred_rows))
        for block in even_blocks(len(near), ROWS_AT_ONCE):
            part = near[block]
            iou[part] = quadrilaterals.quadrilateral_iou(
                self.preds.shapes[pred_rows[part]],
                self.truth.shapes[truth_rows[part]],
                self.crowd[truth_rows[part]],
            )
        return iou
