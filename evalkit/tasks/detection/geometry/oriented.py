"""Oriented boxes, as (instances, 4, 2) corners. They are always compared on the CPU."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from evalkit import _native
from evalkit.compute.arrays import even_blocks
from evalkit.compute.backend import Array, Backend
from evalkit.compute.runtime import Runtime
from evalkit.compute.threads import map_on_threads
from evalkit.errors import counted
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.data.raw import LARGEST_COORDINATE, RawAnnotations
from evalkit.tasks.detection.geometry import quadrilaterals
from evalkit.tasks.detection.geometry.base import Drawing, Geometry, JoinedRows
from evalkit.tasks.detection.geometry.pairs import (
    GroupedRows,
    HostSimilarity,
    Pairs,
    Similarity,
    SweepLine,
)
from evalkit.tasks.detection.settings.options import AngleUnit
from evalkit.warning_codes import ReportWarning, make_warning

FORM = "An oriented box is four corners, as x1 y1 ... x4 y4, or cx, cy, w, h and an angle."
RADIANS = {"radians": 1.0, "degrees": np.pi / 180, "degrees-ccw": -np.pi / 180}
FULL_TURN = 6.3  # radians, with room for rounding
LEAST_ANGLES = 5
ROWS_AT_ONCE = 1 << 13


class OrientedBoxes(Geometry):
    def measure(self, rows: JoinedRows, runtime: Runtime) -> tuple[Instances, np.ndarray]:
        """An instance's size is its quadrilateral's area, whatever the file states."""
        raw = rows.raw
        corners = _corners(raw, self.options.angle_unit, rows.warnings, runtime.threads)
        area = np.empty(len(raw))

        def check(block: slice) -> None:
            area[block], crossing = quadrilaterals.normalise(corners[block])
            if crossing.any():
                fix = "List the corners in their order around the box, either way."
                raise raw.error(block.start + int(crossing.argmax()), "its sides cross.", fix)
            low, high = quadrilaterals.extents(corners[block])
            raw.box[block, :2], raw.box[block, 2:] = low, high - low

        list(map_on_threads(check, even_blocks(len(raw), ROWS_AT_ONCE), runtime.threads))
        if rows.truth is None:  # so that its hash does not depend on the order of the corners
            corners = quadrilaterals.from_leftmost(corners)
            area = abs(quadrilaterals.areas(corners))
        return replace(rows.instances(area, corners), area=area), rows.known

    def similarity(self, data: DetectionData) -> Similarity:
        return OrientedIou(data, self.options.rules.strict)

    def hash_columns(self, objects: Instances) -> dict[str, list[np.ndarray]]:
        return {"truth": list(objects.shapes.reshape(-1, 8).T)}

    def draw(self, instances: Instances, row: int) -> Drawing:
        return Drawing(self.box(instances, row), outline=instances.shapes[row].tolist())

    def variants(self, detections: Instances) -> Iterator[tuple[str, Instances]]:
        centre = detections.shapes.mean(axis=1, keepdims=True)
        x, y = np.moveaxis(detections.shapes - centre, 2, 0)
        for description, offsets in (
            ("with their angles turning the other way. Negate them, or see --angle-unit", (x, -y)),
            ("with each width and height swapped. Add a quarter turn to the angles", (-y, x)),
        ):
            corners = centre + np.stack(offsets, axis=2)
            quadrilaterals.normalise(corners)
            low, high = quadrilaterals.extents(corners)
            yield description, replace(detections, shapes=corners, box=np.hstack([low, high - low]))

    def warnings(self, data: DetectionData) -> Iterator[ReportWarning]:
        if len(flat := np.flatnonzero(data.objects.area == 0)):
            image = data.images.ids[data.objects.image[flat[0]]]
            message = (
                f"No model can find {counted(len(flat), 'true box')} without any area, first on "
                f"image {image!r}. Correct or delete them."
            )
            yield make_warning("empty_true_boxes", message)
        if count := data.ranks.count("flat", (data.detections.area == 0).sum()):
            message = f"{counted(count, 'predicted box')} without any area can match nothing."
            yield make_warning("empty_boxes", message)


def _corners(
    raw: RawAnnotations, unit: AngleUnit | None, warnings: list[ReportWarning], threads: int
) -> np.ndarray:
    assert raw.numbers is not None
    values, length = raw.numbers
    if (wrong := (length != 8) & (length != 5)).any():
        row = int(wrong.argmax())
        problem = (
            f"its shape has {length[row]} numbers." if length[row] else "it has no oriented box."
        )
        raise raw.error(row, problem, f"{FORM} For upright boxes, leave --oriented out.")
    if max(values.max(initial=0), -values.min(initial=0)) > LARGEST_COORDINATE:
        row = int(np.cumsum(length).searchsorted(abs(values).argmax(), "right"))
        raise raw.error(row, "a corner's coordinates are too large for any image.", FORM)
    rotated = np.flatnonzero(length == 5)
    if not raw.ranks.count("rotated", len(rotated)):
        return values.reshape(-1, 4, 2)
    is_mixed = len(rotated) < len(length)
    boxes = (values[np.repeat(length == 5, length)] if is_mixed else values).reshape(-1, 5)
    if (negative := (boxes[:, 2] < 0) | (boxes[:, 3] < 0)).any():
        raise raw.error(int(rotated[negative.argmax()]), "its width or height is negative.", FORM)
    angles = abs(boxes[:, 4])
    _, widest = raw.ranks.extent("angles", angles)
    if unit in (None, "radians") and widest in angles[angles > FULL_TURN]:
        problem = f"its angle {widest:g} is more than a full turn in radians."
        raise raw.error(int(rotated[angles.argmax()]), problem, "Pass --angle-unit degrees.")
    if (
        unit not in (None, "radians")
        and raw.ranks.count("turned", np.count_nonzero(angles)) >= LEAST_ANGLES
        and widest <= FULL_TURN
    ):
        message = (
            f"No angle in {raw.path} is over {widest:.3g} degrees. If they are radians, pass "
            "--angle-unit radians."
        )
        warnings.append(make_warning("box_convention", message))
    turned, scale = np.empty((len(boxes), 4, 2)), RADIANS[unit or "radians"]

    def turn(block: slice) -> None:
        turned[block] = quadrilaterals.from_rotated(boxes[block, :4], boxes[block, 4] * scale)

    list(map_on_threads(turn, even_blocks(len(boxes), ROWS_AT_ONCE), threads))
    if not is_mixed:
        return turned
    corners = np.empty((len(length), 4, 2))
    corners[rotated] = turned
    corners[length == 8] = values[np.repeat(length == 8, length)].reshape(-1, 4, 2)
    return corners


class OrientedIou(HostSimilarity):
    def __init__(self, data: DetectionData, strict: bool) -> None:
        assert data.objects.crowd is not None
        self.predicted, self.true = data.detections, data.objects
        self.crowd, self.strict = data.objects.crowd, strict

    def host_pairs(
        self, host: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        sides = self.predicted.shapes, self.true.shapes, self.crowd
        if host.native:
            pairs = Pairs(
                *_native.kernels.oriented_pairs(detections, objects, *sides, floor, host.threads)
            )
        else:
            pairs = self._swept(host, detections, objects, floor)
        if not self.strict:
            return pairs
        pairs = replace(pairs, similarity=np.nextafter(pairs.similarity, 0))
        return pairs.select(pairs.similarity >= floor)

    def _swept(
        self, host: Backend, detections: GroupedRows, objects: GroupedRows, floor: float
    ) -> Pairs:
        def reach(block: slice) -> tuple[Array, Array]:
            box = self.predicted.box[detections.rows[block]]
            return box[:, 0], box[:, 0] + box[:, 2]

        def sift(detection: Array, obj: Array) -> Pairs:
            ours, theirs = detections.rows[detection], objects.rows[obj]
            a, b = self.predicted.box[ours], self.true.box[theirs]
            near = np.flatnonzero((a[:, 1] < b[:, 1] + b[:, 3]) & (b[:, 1] < a[:, 1] + a[:, 3]))
            iou = np.zeros(len(ours))
            for part in (near[block] for block in even_blocks(len(near), ROWS_AT_ONCE)):
                corners = self.predicted.shapes[ours[part]], self.true.shapes[theirs[part]]
                iou[part] = quadrilaterals.quadrilateral_iou(*corners, self.crowd[theirs[part]])
            return Pairs(detection, obj, iou).select(iou >= floor)

        left, _, width, _ = self.true.box[objects.rows].T
        return SweepLine(host, objects.group, left, left + width).search(
            detections.group, reach, sift
        )
