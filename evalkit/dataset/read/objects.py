"""A split of boxes, masks or keypoints, through the readers of `detect`."""

import os
from collections.abc import Callable
from functools import cache, partial

import msgspec
import numpy as np
from msgspec.structs import replace

from evalkit.compute.runtime import Runtime
from evalkit.dataset.options import DatasetOptions
from evalkit.dataset.read.pictures import find_pictures, own_picture_folder
from evalkit.dataset.read.places import SplitPlace
from evalkit.dataset.split import CocoFields, Split, SplitLabels
from evalkit.io.entries import positions_by_id
from evalkit.io.fields import as_id
from evalkit.io.files import files_under, relative_paths
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.tasks.detection.catalog import CORNERS, GEOMETRIES, KEYPOINTS, SEGMENTATION, ShapeField
from evalkit.tasks.detection.data.raw import NumberLists, RawAnnotations, RawKeypoints
from evalkit.tasks.detection.formats.base import Format, find_format
from evalkit.tasks.detection.formats.yolo.labels import YoloFormat
from evalkit.tasks.detection.geometry.boxes import Boxes
from evalkit.tasks.detection.load.truth import GroundTruth, load_truth
from evalkit.tasks.detection.settings.options import DetectionOptions, MatchingOptions
from evalkit.warning_codes import ReportWarning

# These are about scoring, or about what the check itself reports.
IDLE_WARNINGS = ("pose_lines", "rotated_boxes", "repeated_rows", "no_image_sizes")
ShapeOfRow = Callable[[int], CocoFields]


def read_objects(place: SplitPlace, options: DatasetOptions, runtime: Runtime) -> Split:
    """Read a split. Bad boxes and unreadable pictures are kept, so that they can be reported."""
    reader = _open_reader(place, options, runtime)
    truth = load_truth(reader, Boxes(reader.options.matching))
    images = truth.images
    named = zip(images.ids, images.file_names, strict=True)
    files = [file or str(image_id) for image_id, file in named]
    if isinstance(reader, YoloFormat):
        picture_of = {as_id(key, ""): path for key, path in reader.dataset.images.items()}
        paths = [picture_of.get(image_id) for image_id in images.ids]
    else:
        paths = find_pictures(files, place, options.images)

    shapes = cache(partial(_read_shapes, reader, truth))  # only a page and --to-coco need them
    labels = SplitLabels(
        noun="object",
        classes=truth.classes,
        image=truth.objects.image,
        label=truth.objects.label,
        row=np.arange(len(truth.objects)),
        box=truth.objects.box,
        in_pixels=truth.raw.in_pixels,
        coco_fields=lambda row: _coco_fields(truth, shapes(), row),
    )
    split = Split(
        name=place.name,
        read_as=reader.title,
        source=place.truth,
        ids=list(images.ids),
        files=files,
        paths=paths,
        stated_size=images.size * truth.raw.in_pixels,
        labels=labels,
        warnings=_relevant(truth.warnings),
    )
    own_folder = own_picture_folder(place, options.images)
    if own_folder is None or reader.lists_empty_images:
        return split
    return _with_other_pictures(split, own_folder)


def _open_reader(place: SplitPlace, options: DatasetOptions, runtime: Runtime) -> Format:
    reader_options = DetectionOptions(
        names=options.names,
        truth_format=options.truth_format,
        truth_fields=options.truth_fields,
        truth_box_format=options.truth_box_format,
        split=place.key,
        keeps_faults=True,
    ).with_declared_formats()
    format = find_format(place.truth, reader_options.truth_format)
    if format is YoloFormat:  # it alone finds its pictures itself
        folder = own_picture_folder(place, options.images) or options.images
        reader_options = replace(reader_options, images=folder)
    return format(place.truth, reader_options, runtime, None)


def _relevant(warnings: list[ReportWarning]) -> list[ReportWarning]:
    return [warning for warning in warnings if warning.code not in IDLE_WARNINGS]


def _with_other_pictures(split: Split, folder: str) -> Split:
    """Add the pictures without objects, which some formats do not list."""
    listed = {os.path.abspath(path) for path in split.paths if path}
    held = files_under(folder, IMAGE_SUFFIXES)
    others = [path for path in held if os.path.abspath(path) not in listed]
    files = relative_paths(others, folder)
    return replace(
        split,
        ids=[*split.ids, *(as_id(file, "") for file in files)],
        files=[*split.files, *files],
        paths=[*split.paths, *others],
        stated_size=np.pad(split.stated_size, [(0, len(others)), (0, 0)]),
    )


def _coco_fields(truth: GroundTruth, shapes: list[ShapeOfRow], row: int) -> CocoFields:
    objects = truth.objects
    assert objects.crowd is not None
    fields: CocoFields = {"area": float(objects.area[row]), "iscrowd": int(objects.crowd[row])}
    for name, flags in (objects.flags or {}).items():
        if flags[row] and name in ("difficult", "ignore"):
            fields[name] = 1
    for shape_of in shapes:
        fields |= shape_of(row)
    return fields


def _read_shapes(box_reader: Format, truth: GroundTruth) -> list[ShapeOfRow]:
    """Read the source again for each shape that it has besides its boxes."""
    image = truth.raw.image.mapped(positions_by_id(truth.image_entries, truth.raw.image.values))
    label = truth.raw.category.mapped(positions_by_id(truth.categories, truth.raw.category.values))
    raw_rows = np.flatnonzero((image >= 0) & (label >= 0))
    shapes: list[ShapeOfRow] = []
    for field in _other_fields(box_reader, truth):
        geometry = next(entry for entry in GEOMETRIES if entry.field == field)
        options = replace(box_reader.options, matching=MatchingOptions(geometry=geometry))
        raw = type(box_reader)(box_reader.source, options, box_reader.runtime, None).read(None)
        if len(raw) == len(truth.raw):
            shapes.append(partial(_shape_of_row, _shape_reader(raw, field), raw_rows))
    return shapes


def _other_fields(reader: Format, truth: GroundTruth) -> list[ShapeField]:
    is_rotated = any(warning.code == "rotated_boxes" for warning in truth.warnings)
    if reader.can_give(CORNERS) and (is_rotated or reader.main_field == CORNERS):
        return [CORNERS]
    if not truth.raw.in_pixels:
        return []
    if isinstance(reader, YoloFormat):
        return [KEYPOINTS if reader.skeleton.points else SEGMENTATION]
    fields = [SEGMENTATION]
    if reader.source.kind == "json" and reader.source.has_key("keypoints"):
        fields.append(KEYPOINTS)
    return list(filter(reader.can_give, fields))


def _shape_of_row(shape_of: ShapeOfRow, raw_rows: np.ndarray, row: int) -> CocoFields:
    return shape_of(int(raw_rows[row]))


def _shape_reader(raw: RawAnnotations, field: ShapeField) -> ShapeOfRow:
    if field == SEGMENTATION:
        chunks = raw.segmentations or []
        texts = [text for chunk in chunks for text in chunk.texts(np.arange(len(chunk.span)))]
        return partial(_segmentation, texts)
    if field == KEYPOINTS:
        assert raw.points is not None
        assert raw.area is not None
        return partial(_keypoints, _rows_of(raw.points), raw.area)
    assert raw.numbers is not None
    return partial(_corners, _rows_of(raw.numbers))


def _rows_of(lists: NumberLists | RawKeypoints) -> list[np.ndarray]:
    return np.split(lists.values, lists.length.cumsum()[:-1])


def _segmentation(texts: list[bytes], row: int) -> CocoFields:
    segmentation = msgspec.json.decode(texts[row])
    return {"segmentation": segmentation} if segmentation else {}


def _keypoints(rows: list[np.ndarray], areas: np.ndarray, row: int) -> CocoFields:
    """The area scales OKS, so it is the one that scoring the keypoints would use."""
    values = rows[row]
    if not len(values):
        return {}
    fields = {"keypoints": values.tolist(), "num_keypoints": int(np.count_nonzero(values[2::3]))}
    if areas[row] > 0:
        fields["area"] = float(areas[row])
    return fields


def _corners(rows: list[np.ndarray], row: int) -> CocoFields:
    """Four corners are also a polygon. Five numbers are a centre, a size and an angle."""
    values = rows[row].tolist()
    if len(values) == 5:
        return {"rbox": values}
    return {"segmentation": [values]} if values else {}
