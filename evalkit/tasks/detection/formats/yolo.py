"""YOLO: a text file for each image, in fractions of its size, and perhaps a data.yaml."""

import os
import re
from typing import Any

from msgspec.structs import replace

from evalkit.errors import TRUTH_FIRST, InputError, short_repr
from evalkit.io.entries import CategoryEntry, ImageEntry, in_id_order
from evalkit.io.fields import as_id
from evalkit.io.images.sizes import IMAGE_SUFFIXES, image_size
from evalkit.io.names import FILE_SPELLINGS, positions_by_name
from evalkit.io.recognition import Probe
from evalkit.tasks.detection.box_conventions import Size
from evalkit.tasks.detection.data.raw import NEEDS_SIZES, Layout, RawAnnotations
from evalkit.tasks.detection.formats.base import Format, files_by_stem
from evalkit.tasks.detection.formats.coco_records import Records
from evalkit.tasks.detection.formats.label_files import (
    NEEDS_SCORES,
    is_number,
    label_files,
    label_lines,
)
from evalkit.tasks.detection.formats.yolo_dataset import find_dataset, names_near
from evalkit.warning_codes import make_warning

NOMINAL_SIZE = 1000, 1000  # for images of unknown size; overlaps do not depend on it
SLACK = 1.5  # a YOLO box may reach outside its image


class YoloFormat(Format):
    title, kinds, fields = "YOLO labels", ("folder", "text"), ("boxes", "masks")
    uses = ("split", "images")
    has_keypoints = False  # after the box, on each line

    @classmethod
    def recognises(cls, probe: Probe) -> bool:
        """By most of the first lines, so that one bad line is refused as such."""
        if probe.kind == "text":
            return bool(re.search(r"^(names|nc|val|train|path)\s*:", probe.text, re.MULTILINE))
        if _has_data_yaml(probe):
            return True
        votes = [
            all(map(is_number, words)) and all(float(word) <= SLACK for word in words[1:])
            for file in label_files(probe)[:50]
            for _, words in label_lines(file)
        ]
        return 2 * sum(votes) >= len(votes)

    @classmethod
    def holds_masks(cls, probe: Probe) -> bool:
        return _has_data_yaml(probe) or 2 * len(label_files(probe)) > len(probe.files(".png"))

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        return self._read_truth() if truth is None else self._read_predictions(truth)

    def _read_truth(self) -> RawAnnotations:
        dataset = find_dataset(self.probe, self.options.split, self.options.images)
        self.has_keypoints, images = dataset.has_keypoints, dataset.images
        if self.wanted == "masks" and not images:
            raise InputError(
                "its polygons need the images' sizes.", file=self.path, fix=NEEDS_SIZES
            )
        sizes = {name: image_size(file) for name, file in images.items()} or dict.fromkeys(
            dataset.labels, NOMINAL_SIZE
        )
        raw = self._read_labels(dict(sorted(dataset.labels.items())), sizes, self.has_keypoints)
        raw.images = [
            ImageEntry(
                as_id(name, ""), os.path.basename(images.get(name, f"{name}.jpg")), height, width
            )
            for name, (width, height) in sizes.items()
        ]
        raw.categories = [CategoryEntry(n, name) for n, name in dataset.names.items()]
        if not images:
            message = (
                f"No images were found for {self.path}, so there are no metrics by object size, "
                "and images without a label file are unknown. Pass --images FOLDER."
            )
            raw.in_pixels, raw.warnings = False, [make_warning("no_image_sizes", message)]
        return raw

    def _read_predictions(self, truth: RawAnnotations) -> RawAnnotations:
        if self.probe.kind != "folder" and not self.path.endswith(".txt"):
            raise InputError("this describes a data set.", file=self.path, fix=TRUTH_FIRST)
        files = files_by_stem(label_files(self.probe))
        if not files and self.probe.files(*IMAGE_SUFFIXES, ".json"):
            fix = "Give the folder of .txt files, or the JSON file itself."
            raise InputError("it holds no label files.", file=self.path, fix=fix)
        declared = [entry.name or str(entry.id) for entry in truth.images]
        positions = positions_by_name(declared, list(files), FILE_SPELLINGS)
        # The join refuses an unknown image, or leaves it out.
        sizes = {
            name: (1, 1) if n < 0 else (truth.images[n].width, truth.images[n].height)
            for name, n in zip(files, positions, strict=True)
        }
        has_keypoints = isinstance(self.truth, YoloFormat) and self.truth.has_keypoints
        raw = self._read_labels(files, sizes, has_keypoints)
        named = [CategoryEntry(n, name) for n, name in names_near(self.path, levels=1).items()]
        return replace(raw, categories=named or _without_parent(truth))

    def _read_labels(
        self, files: dict[str, str], sizes: dict[str, Size], has_keypoints: bool
    ) -> RawAnnotations:
        is_truth = self.truth is None
        records = Records(self.path, is_truth, self.wanted)
        boxes, outside = 0, [0, 0]  # with the score last, and with it second
        for image, file in files.items():
            for place, words in label_lines(file):
                if has_keypoints and len(words) > 6:
                    words = words[:5] if is_truth else [*words[:5], words[-1]]
                values = _yolo_values(words, is_truth, file, place)
                if not all(sizes[image]):
                    problem = "the truth does not give this image's size."
                    raise InputError(problem, file=file, fix="Add its width and height there.")
                if not is_truth and len(values) == 6:
                    boxes += 1
                    outside[0] += _leaves_image(*values[1:5])
                    outside[1] += _leaves_image(*values[2:])
                score = None if is_truth else values.pop()
                shape = _shape([value * sizes[image][n % 2] for n, value in enumerate(values[1:])])
                records.add(
                    file, place, image_id=image, category_id=values[0], score=score, **shape
                )
        raw = records.raw(Layout("file", "index", None))
        if outside[0] > max(0.1 * boxes, 4 * outside[1], 2):
            message = (
                f"{outside[0]:,} of the {boxes:,} boxes in {self.path} leave their image, and "
                f"{outside[1]:,} would if the score came second. They were read as "
                "'class cx cy w h score'; put the score last."
            )
            raw.warnings.append(make_warning("score_position", message))
        return raw


def _has_data_yaml(probe: Probe) -> bool:
    return os.path.exists(os.path.join(probe.path, "data.yaml"))


def _shape(pixels: list[float]) -> dict[str, Any]:
    """COCO's fields, from a centre and a size or from a polygon."""
    if len(pixels) == 4:
        x, y, width, height = pixels
        return {"bbox": [x - width / 2, y - height / 2, width, height]}
    left, top = min(pixels[::2]), min(pixels[1::2])
    box = [left, top, max(pixels[::2]) - left, max(pixels[1::2]) - top]
    return {"bbox": box, "segmentation": [pixels]}


def _leaves_image(x: float, y: float, width: float, height: float) -> bool:
    return max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) > 0.52


def _yolo_values(words: list[str], truth: bool, file: str, place: str) -> list[float]:
    def refuse(problem: str, fix: str) -> InputError:
        return InputError(
            f"{short_repr(' '.join(words))} {problem}.", file=file, record=place, fix=fix
        )

    form = "A line is 'class cx cy w h' or 'class x y x y x y...'" + (
        "." if truth else ", then the score."
    )
    if not all(map(is_number, words)) or len(words) < 5:
        raise refuse("is not a YOLO label", form)
    values = [float(word) for word in words]
    if not truth and len(values) % 2:
        raise refuse("has no score, or a number too many", f"{form} {NEEDS_SCORES}")
    if truth and not len(values) % 2:
        raise refuse("has one number too many", f"{form} {TRUTH_FIRST}")
    if not all(-SLACK <= value <= SLACK + 0.5 for value in values[1:]) or values[0] < 0:
        raise refuse("is not in fractions of the image", f"{form} Divide by the width and height.")
    return values


def _without_parent(truth: RawAnnotations) -> list[CategoryEntry]:
    """Roboflow's COCO export puts a parent category first, which YOLO's classes do not count."""
    first, *others = in_id_order(truth.categories, truth.path, "category") or [
        CategoryEntry(0, None)
    ]
    if (
        first.id in truth.category.values
        or not first.name
        or any(c.parent != first.name for c in others)
    ):
        return []
    return [CategoryEntry(n, category.name) for n, category in enumerate(others)]
