"""Label Studio's JSON export, full or minimal. Its coordinates are percentages of the image."""

import re
from collections import Counter
from collections.abc import Hashable
from typing import Any

from evalkit.errors import counted, short_repr
from evalkit.io.fields import FieldError, as_number, read_each, required
from evalkit.io.source import Source
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.formats.base import Format
from evalkit.tasks.detection.formats.tools import shapes
from evalkit.tasks.detection.formats.tools.objects import DRAWN_FIELDS, DrawnObjects, FilePlace
from evalkit.tasks.detection.formats.tools.task_images import Region, regions_by_image
from evalkit.warning_codes import make_warning

TASK_KEYS = re.compile(r'"(data|annotation_id|from_name)"\s*:')
REGION_LABELS = re.compile(r'"(rectangle|polygon|ellipse|brush|keypoint|)labels"\s*:\s*\[\s*"')
GEOMETRY_KEYS = ("x", "y", "width", "height", "radiusX", "radiusY", "rotation", "points", "rle")
# What a region takes from its result, besides the result's value.
RESULT_KEYS = ("original_width", "original_height", "score", "to_name", "item_index")


class LabelStudioFormat(Format):
    """The ground truth is the tasks' annotations, and the predictions are their predictions."""

    title = "a Label Studio export"
    kinds = ("json",)
    fields = DRAWN_FIELDS
    uses = ("images",)
    lists_empty_images = False

    @classmethod
    def recognises(cls, source: Source) -> bool:
        head = source.head
        has_regions = REGION_LABELS.search(head) and '"original_width"' in head
        return bool(TASK_KEYS.search(head) or has_regions) and source.has_key("original_width")

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        tasks = read_each(_as_list(self.source.json()), _mapping, self.path, "task")
        all_regions = read_each(tasks, self._regions, self.path, "task")
        targets = {region["to_name"] for regions in all_regions for region in regions or ()}
        objects = DrawnObjects(self.path, self.is_truth, self.field)
        for number, (task, regions) in enumerate(zip(tasks, all_regions, strict=True)):
            if regions is None:
                continue
            place = FilePlace(self.path, f"task [{number}]")
            try:
                data = _mapping(task.get("data", task))
                for image, on_image in regions_by_image(data, regions, targets):
                    _add_image(objects, image, on_image, place)
            except FieldError as error:
                raise error.at(*place) from None
        raw = objects.raw()
        unlabelled = all_regions.count(None)
        if unlabelled and self.is_truth:
            message = (
                f"Left out {counted(unlabelled, 'task')} of {self.path} without an annotation."
            )
            raw.warnings.append(make_warning("rows_left_out", message))
        return raw

    def _regions(self, task: dict[str, Any]) -> list[Region] | None:
        """The regions of a task, or None if nobody has labelled it."""
        if "data" not in task:
            return _minimal_regions(task)
        annotation = _only_annotation(task, self.is_truth)
        return None if annotation is None else _annotated_regions(annotation)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise FieldError(f"{short_repr(value)} is not an object.", "Export it as JSON again.")
    return value


def _mappings(value: Any) -> list[dict[str, Any]]:
    return [_mapping(item) for item in _as_list(value or [])]


def _annotated_regions(annotation: dict[str, Any]) -> list[Region]:
    """With <Rectangle> and <Labels> apart, a region and its labels are two results with one id."""
    regions: dict[str, Region] = {}
    for number, result in enumerate(_mappings(annotation.get("result"))):
        if "original_width" not in result:
            continue
        region_id = str(result.get("id", number))
        region = regions.setdefault(region_id, {"score": annotation.get("score")})
        region |= _mapping(result.get("value"))
        region |= {key: result[key] for key in RESULT_KEYS if key in result}
        region["to_name"] = str(region.get("to_name", ""))
    return list(regions.values())


def _minimal_regions(task: dict[str, Any]) -> list[Region] | None:
    """The minimal export has a list for each tool, and no ids. Equal shapes are one region."""
    regions: dict[Hashable, Region] = {}
    for items in task.values():
        if not isinstance(items, list):
            continue
        repeats = Counter[str]()  # within one list, equal shapes are different regions
        for item in items:
            if isinstance(item, dict) and "original_width" in item:
                geometry = repr([item.get(key) for key in GEOMETRY_KEYS])
                repeats[geometry] += 1
                region = regions.setdefault((geometry, repeats[geometry]), {})
                region |= {**item, "to_name": ""}
    annotation = task.get("annotation_id", task.get("annotator", "not recorded"))
    if not regions and annotation in (None, ""):
        return None
    return list(regions.values())


def _only_annotation(task: dict[str, Any], is_truth: bool) -> dict[str, Any] | None:
    """The task's one annotation or prediction. Of several, one may be marked as the truth."""
    if not is_truth:
        key = "predictions"
    elif "completions" in task:
        key = "completions"
    else:
        key = "annotations"
    entries = [
        entry
        for entry in _mappings(task.get(key))
        if not entry.get("was_cancelled") and not entry.get("skipped")
    ]
    marked = [entry for entry in entries if entry.get("ground_truth")]
    entries = marked or entries
    if len(entries) > 1:
        fix = "Keep one, or mark one as the ground truth." if is_truth else "Keep one model's."
        raise FieldError(f"it has {len(entries)} {key}.", fix)
    return entries[0] if entries else None


def _add_image(objects: DrawnObjects, image: str, regions: list[Region], place: FilePlace) -> None:
    sized = regions[0] if regions else {}
    objects.start_image(
        image, sized.get("original_height"), sized.get("original_width"), place.file
    )
    for region in regions:
        shape = _shape(region)
        if shape is None:
            objects.leave_out("keypoint" if "x" in region else "brush")
            continue
        for label in _labels(region):
            objects.add(place, label, shape, region.get("score"))


def _shape(region: Region) -> shapes.Contour | None:
    """None for a keypoint or a brush stroke."""
    width_scale = as_number(required(region, "original_width"), "width") / 100
    height_scale = as_number(required(region, "original_height"), "height") / 100

    def in_pixels(x_key: str, y_key: str) -> tuple[float, float]:
        x = as_number(required(region, x_key), x_key)
        y = as_number(required(region, y_key), y_key)
        return x * width_scale, y * height_scale

    degrees = as_number(region.get("rotation") or 0, "rotation")
    if "points" in region:
        return shapes.Contour(shapes.polygon(region["points"]).points * [width_scale, height_scale])
    if "radiusX" in region:
        return shapes.ellipse(in_pixels("x", "y"), in_pixels("radiusX", "radiusY"), degrees)
    if "height" in region:
        x, y = in_pixels("x", "y")
        width, height = in_pixels("width", "height")
        return shapes.rectangle([x, y, x + width, y + height], degrees, pivot=(x, y))
    return None


def _labels(region: Region) -> list[Any]:
    """The key is named after the tool, as rectanglelabels is."""
    lists = [v for key, v in region.items() if key.endswith("labels") and isinstance(v, list)]
    if not lists or not lists[0]:
        raise FieldError("one of its regions has no label.", "Label it, or delete it.")
    return lists[0]
