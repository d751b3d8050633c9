"""Label Studio's JSON export, full or minimal. Its coordinates are percentages of the image."""

import re
from typing import Any
from urllib.parse import unquote

from evalkit.errors import counted, short_repr
from evalkit.io.fields import FieldError, as_number, required
from evalkit.io.source import Source
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.formats.base import Format
from evalkit.tasks.detection.formats.tools import shapes
from evalkit.tasks.detection.formats.tools.objects import DRAWN_FIELDS, DrawnObjects, FilePlace
from evalkit.warning_codes import make_warning

IMAGE_ENDING = re.compile(r"\.(jpe?g|png|bmp|tiff?|webp|gif|avif)($|\?)", re.IGNORECASE)
UPLOAD_PREFIX = re.compile(r"^.*/upload/(\d+/)?[0-9a-f]{8}-")  # added to an uploaded file's name
Region = dict[str, Any]  # the image's size, the shape's coordinates, its labels and its score


class LabelStudioFormat(Format):
    """The ground truth is the tasks' annotations, and the predictions are their predictions."""

    title = "a Label Studio export"
    kinds = ("json",)
    fields = DRAWN_FIELDS
    uses = ("images",)
    lists_empty_images = False

    @classmethod
    def recognises(cls, source: Source) -> bool:
        is_task = re.search(r'"(data|annotation_id|from_name)"\s*:', source.head)
        return bool(is_task) and source.has_key("original_width")

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        objects = DrawnObjects(self.path, self.is_truth, self.field)
        unlabelled = 0
        for number, task in enumerate(_as_list(self.source.json())):
            place = FilePlace(self.path, f"task [{number}]")
            try:
                regions = _regions(_mapping(task), self.is_truth)
                if regions is None:
                    unlabelled += 1
                else:
                    _add_task(objects, _image_name(task), regions, place)
            except FieldError as error:
                raise error.at(*place) from None
        raw = objects.raw()
        if unlabelled and self.is_truth:
            tasks = counted(unlabelled, "task")
            message = f"Left out {tasks} of {self.path} without an annotation."
            raw.warnings.append(make_warning("rows_left_out", message))
        return raw


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise FieldError(f"{short_repr(value)} is not an object.", "Export it as JSON again.")
    return value


def _mappings(value: Any) -> list[dict[str, Any]]:
    return [_mapping(item) for item in _as_list(value or [])]


def _image_name(task: dict[str, Any]) -> str:
    """An uploaded file's own name; for any other, its name with the folder that it lies in."""
    data = _mapping(task.get("data", task))
    url = data.get("image")
    if not isinstance(url, str):
        urls = [
            text for text in data.values() if isinstance(text, str) and IMAGE_ENDING.search(text)
        ]
        if not urls:
            raise FieldError("its data names no image.", "Export the project with its data.")
        url = urls[0]
    path = unquote(url.rpartition("?d=")[2].partition("?")[0])  # local files are served as ?d=PATH
    if UPLOAD_PREFIX.match(path):
        return UPLOAD_PREFIX.sub("", path)
    return "/".join(path.split("/")[-2:])


def _regions(task: dict[str, Any], is_truth: bool) -> list[Region] | None:
    """The regions of a task, or None if nobody has labelled it."""
    if "data" not in task:  # the minimal export
        items = (item for value in task.values() if isinstance(value, list) for item in value)
        return [item for item in items if isinstance(item, dict) and "original_width" in item]
    annotation = _only_annotation(task, is_truth)
    if annotation is None:
        return None
    # With <Rectangle> and <Labels> apart, a region and its labels are two results with one id.
    regions: dict[str, Region] = {}
    for number, result in enumerate(_mappings(annotation.get("result"))):
        if "original_width" not in result:
            continue
        region_id = str(result.get("id", number))
        region = regions.setdefault(region_id, {"score": annotation.get("score")})
        for key, value in result.items():
            if key.startswith("original_") or key == "score":
                region[key] = value
        region |= _mapping(result.get("value"))
    return list(regions.values())


def _only_annotation(task: dict[str, Any], is_truth: bool) -> dict[str, Any] | None:
    """The task's one annotation or prediction. Of several, one may be marked as the truth."""
    if not is_truth:
        key = "predictions"
    elif "completions" in task:
        key = "completions"
    else:
        key = "annotations"
    entries = [entry for entry in _mappings(task.get(key)) if not entry.get("was_cancelled")]
    marked = [entry for entry in entries if entry.get("ground_truth")]
    entries = marked or entries
    if len(entries) > 1:
        fix = "Keep one, or mark one as the ground truth." if is_truth else "Keep one model's."
        raise FieldError(f"it has {len(entries)} {key}.", fix)
    return entries[0] if entries else None


def _add_task(objects: DrawnObjects, image: str, regions: list[Region], place: FilePlace) -> None:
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
