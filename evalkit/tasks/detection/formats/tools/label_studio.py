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
from evalkit.warning_codes import make_warning

IMAGE_ENDING = re.compile(r"\.(jpe?g|png|bmp|tiff?|webp|gif|avif)($|\?)", re.IGNORECASE)
UPLOAD_PREFIX = re.compile(r"^.*/upload/(\d+/)?[0-9a-f]{8}-")  # added to an uploaded file's name


class LabelStudioFormat(Format):
    title, kinds, fields = "a Label Studio export", ("json",), ("boxes", "masks", "oriented")
    uses, lists_empty_images = ("images",), False

    @classmethod
    def recognises(cls, source: Source) -> bool:
        is_task = re.search(r'"(data|annotation_id|from_name)"\s*:', source.head)
        return bool(is_task) and source.has_key("original_width")

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        """The ground truth is the tasks' annotations, and the predictions are their predictions."""
        objects = shapes.DrawnObjects(self.path, truth is None, self.wanted)
        document, unlabelled = self.source.json(), 0
        for number, task in enumerate(document if isinstance(document, list) else [document]):
            origin = self.path, f"task [{number}]"
            try:
                if (regions := _regions(_mapping(task), truth is None)) is None:
                    unlabelled += 1
                    continue
                size = regions[0] if regions else {}
                objects.image(
                    _image_name(task),
                    size.get("original_height"),
                    size.get("original_width"),
                    self.path,
                )
                for region in regions:
                    _add(objects, region, origin)
            except FieldError as error:
                raise error.at(*origin) from None
        raw = objects.raw()
        if unlabelled and truth is None:
            message = (
                f"Left out {counted(unlabelled, 'task')} of {self.path} without an annotation."
            )
            raw.warnings.append(make_warning("rows_left_out", message))
        return raw


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise FieldError(f"{short_repr(value)} is not an object.", "Export it as JSON again.")
    return value


def _mappings(value: Any) -> list[dict[str, Any]]:
    return list(map(_mapping, value if isinstance(value, list) else [value])) if value else []


def _image_name(task: dict[str, Any]) -> str:
    data = _mapping(task.get("data", task))
    urls = [v for v in data.values() if isinstance(v, str) and IMAGE_ENDING.search(v)]
    url = data["image"] if isinstance(data.get("image"), str) else next(iter(urls), None)
    if url is None:
        raise FieldError("its data names no image.", "Export the project with its data.")
    path = unquote(url.rpartition("?d=")[2].partition("?")[0])
    return (
        UPLOAD_PREFIX.sub("", path) if UPLOAD_PREFIX.match(path) else "/".join(path.split("/")[-2:])
    )


def _regions(task: dict[str, Any], truth: bool) -> list[dict[str, Any]] | None:
    """Each as one dict of its size, its value and its labels. None if nobody labelled the task."""
    if "data" not in task:  # the minimal export
        listed = (item for value in task.values() if isinstance(value, list) for item in value)
        return [item for item in listed if isinstance(item, dict) and "original_width" in item]
    key = "predictions" if not truth else "completions" if "completions" in task else "annotations"
    entries = [entry for entry in _mappings(task.get(key)) if not entry.get("was_cancelled")]
    entries = [entry for entry in entries if entry.get("ground_truth")] or entries
    if len(entries) > 1:
        fix = "Keep one, or mark one as the ground truth." if truth else "Keep one model's."
        raise FieldError(f"it has {len(entries)} {key}.", fix)
    if not entries:
        return None
    regions: dict[Any, dict[str, Any]] = {}
    # With <Rectangle> and <Labels> apart, a region and its labels are two results with one id.
    for number, result in enumerate(_mappings(entries[0].get("result"))):
        if "original_width" in result:
            region = regions.setdefault(
                str(result.get("id", number)), {"score": entries[0].get("score")}
            )
            region |= {
                key: result[key] for key in result if key.startswith("original_") or key == "score"
            }
            region |= _mapping(result.get("value"))
    return list(regions.values())


def _add(objects: shapes.DrawnObjects, region: dict[str, Any], origin: tuple[str, str]) -> None:
    scale = [
        as_number(required(region, f"original_{side}"), side) / 100 for side in ("width", "height")
    ]

    def pixels(*keys: str) -> list[float]:
        return [as_number(required(region, k), k) * scale[n % 2] for n, k in enumerate(keys)]

    degrees = as_number(region.get("rotation") or 0, "rotation")
    if "points" in region:
        shape = shapes.Contour(shapes.polygon(region["points"]).points * scale)
    elif "radiusX" in region:
        shape = shapes.ellipse(pixels("x", "y"), pixels("radiusX", "radiusY"), degrees)
    elif "height" in region:
        x, y, width, height = pixels("x", "y", "width", "height")
        shape = shapes.rectangle([x, y, x + width, y + height], degrees, pivot=(x, y))
    else:
        objects.leave_out("keypoint" if "x" in region else "brush")
        return
    labels = next(
        (v for k, v in region.items() if k.endswith("labels") and isinstance(v, list)), []
    )
    if not labels:
        raise FieldError("one of its regions has no label.", "Label it, or delete it.")
    for label in labels:
        objects.add(origin, label, shape, region.get("score"))
