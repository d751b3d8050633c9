"""YOLO's label files, as ground truth or as predictions."""

import os
from functools import cached_property

import numpy as np

from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.io.entries import CategoryEntry, ImageEntry, in_id_order
from evalkit.io.fields import as_id
from evalkit.io.images.sizes import IMAGE_SUFFIXES, image_sizes
from evalkit.io.lines.lines import Lines
from evalkit.io.names import FILE_SPELLINGS, positions_by_name
from evalkit.io.source import Source
from evalkit.tasks.detection.catalog import BOX, CORNERS, KEYPOINTS, SEGMENTATION
from evalkit.tasks.detection.data.raw import NEEDS_SIZES, NOMINAL_SIZE, Layout, RawAnnotations
from evalkit.tasks.detection.fields.columns import ObjectColumns
from evalkit.tasks.detection.fields.lines import line_origins, named_by_file
from evalkit.tasks.detection.formats.label_files import (
    BOX_NUMBERS,
    LabelFilesFormat,
    ends_in_box,
    first_lines,
    is_number,
)
from evalkit.tasks.detection.formats.yolo import poses
from evalkit.tasks.detection.formats.yolo.dataset import (
    Skeleton,
    YoloDataset,
    description_of,
    files_by_key,
    find_dataset,
    names_near,
)
from evalkit.tasks.detection.formats.yolo.lines import (
    SLACK,
    YoloLines,
    leaves_image,
    read_lines,
)
from evalkit.tasks.detection.settings.box_conventions import Size
from evalkit.warning_codes import ReportWarning, make_warning

SAMPLE_LINES = 200  # that tell pose lines from polygons
UNKNOWN_IMAGE_SIZE = 1, 1  # the join then refuses that image, or leaves it out


class YoloFormat(LabelFilesFormat):
    """A line is a class, a box or a polygon in fractions of the image, and perhaps a score."""

    title = "YOLO labels"
    fields = (BOX, SEGMENTATION, KEYPOINTS, CORNERS)
    uses = ("split", "images")
    skeleton = Skeleton()  # of the pose lines that were read

    @classmethod
    def recognises(cls, source: Source) -> bool:
        """By most of the first lines, so that one bad line is refused as such."""
        if description_of(source):
            return True
        votes = list(map(_is_label, first_lines(source)))
        if not votes and source.kind == "folder":  # no detections, or the folder of images
            return not source.files(".json", ".csv")
        return 2 * sum(votes) >= max(len(votes), 1)

    @classmethod
    def holds_masks(cls, source: Source) -> bool:
        """A folder of label maps may hold a few text files too."""
        return bool(description_of(source)) or any(map(ends_in_box, first_lines(source)))

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        return self._read_truth() if truth is None else self._read_predictions(truth)

    @cached_property
    def dataset(self) -> YoloDataset:
        """The files of the ground truth."""
        held_labels = [] if description_of(self.source) else self.files()
        return find_dataset(self.source, held_labels, self.options.split, self.options.images)

    def picture_folder(self) -> str | None:
        folders = [os.path.dirname(os.path.abspath(path)) for path in self.dataset.images.values()]
        return os.path.commonpath(folders) if folders else None

    def _read_truth(self) -> RawAnnotations:
        dataset = self.dataset
        if dataset.images:
            if_unreadable = NOMINAL_SIZE if self.options.keeps_faults else None
            measured = image_sizes(list(dataset.images.values()), self.runtime, if_unreadable)
            sizes = dict(zip(dataset.images, measured, strict=True))
        elif self.field.needs_image_size:
            problem = f"its {self.field.noun} need the images' sizes."
            raise InputError(problem, file=self.path, fix=NEEDS_SIZES)
        else:
            sizes = dict.fromkeys(dataset.labels, NOMINAL_SIZE)
        raw = self._read_labels(dict(sorted(dataset.labels.items())), sizes, dataset.skeleton)
        raw.sigmas = dataset.skeleton.sigmas
        raw.images = [
            ImageEntry(as_id(key, ""), dataset.file_names[key], height, width)
            for key, (width, height) in sizes.items()
        ]
        raw.categories = [CategoryEntry(n, name) for n, name in dataset.names.items()]
        raw.warnings += dataset.warnings
        return raw if dataset.images else raw.without_sizes()

    def _read_predictions(self, truth: RawAnnotations) -> RawAnnotations:
        files = self._predicted_files(truth)
        true_names = [entry.name or str(entry.id) for entry in truth.images]
        positions = positions_by_name(true_names, list(files), FILE_SPELLINGS)
        sizes = dict.fromkeys(files, UNKNOWN_IMAGE_SIZE)
        for name, position in zip(files, positions, strict=True):
            if position >= 0:
                sizes[name] = truth.images[position].width, truth.images[position].height
        skeleton = self.truth.skeleton if isinstance(self.truth, YoloFormat) else Skeleton()
        if self.field.reads("keypoints") and not skeleton.points and truth.points:
            skeleton = Skeleton(int(truth.points.length.max()) // 3, 3)
        raw = self._read_labels(files, sizes, skeleton)
        folder = self.path if self.source.kind == "folder" else os.path.dirname(self.path)
        names = names_near(self.source.at(folder), levels=1)
        raw.images = [ImageEntry(as_id(name, ""), None) for name in files]
        raw.categories = [CategoryEntry(n, name) for n, name in names.items()]
        if not names:
            raw.categories = _without_parent(truth)
        return raw

    def _predicted_files(self, truth: RawAnnotations) -> dict[str, str]:
        if self.source.kind != "folder" and description_of(self.source):
            raise InputError("this describes a data set.", file=self.path, fix=TRUTH_FIRST)
        has_subfolders = any("/" in str(entry.id) for entry in truth.images)
        files = files_by_key(self.files()) if has_subfolders else self.files_by_image(truth)
        if not files and self.source.files(*IMAGE_SUFFIXES, ".json"):
            fix = "Give the folder of .txt files, or the JSON file itself."
            raise InputError("it holds no label files.", file=self.path, fix=fix)
        return files

    def _read_labels(
        self, files: dict[str, str], sizes: dict[str, Size], known: Skeleton
    ) -> RawAnnotations:
        lines = self.lines(files.values())
        warnings = self._find_skeleton(lines.select(slice(SAMPLE_LINES)), known)
        written = read_lines(lines, self.is_truth, self.skeleton.length)
        warnings += self._score_position_warnings(written)
        size = _size_of_each_line(lines, [sizes[image] for image in files])
        box, polygons = written.in_pixels(size)
        columns = ObjectColumns(
            image=named_by_file(lines, list(files)),
            category=written.category,
            box=box,
            score=written.score,
            origins=line_origins(lines),
        )
        if polygons:
            columns.shapes["segmentation"] = polygons
        if self.field.reads("keypoints"):
            columns.shapes["keypoints"] = poses.keypoints(lines, self.skeleton, size, self.is_truth)
            columns.area = poses.BODY_SHARE * box[:, 2] * box[:, 3]
        del lines, written, size  # they take more memory than the columns
        raw = columns.raw(self.path, self.field, Layout("file", "index", None))
        raw.warnings += warnings
        return raw

    def _find_skeleton(self, sample: Lines, known: Skeleton) -> list[ReportWarning]:
        """Set `skeleton`. There is a note if the lines alone showed that they are poses."""
        self.skeleton = known
        if self.field.reads("keypoints") and self.is_truth:
            self.skeleton = poses.true_skeleton(known, sample, self.path)
        elif self.field.reads("keypoints"):
            self.skeleton = poses.predicted_skeleton(known, sample)
        if self.skeleton.points or self.field.reads("poly"):
            return []
        point_values = poses.pose_values(sample, self.is_truth)
        if not point_values:
            return []
        self.skeleton = Skeleton.of_length(point_values)
        message = (
            f"The lines of {self.path} were read as a box and keypoints. The boxes were "
            "scored; --keypoints scores the points."
        )
        return [make_warning("pose_lines", message)]

    def _score_position_warnings(self, written: YoloLines) -> list[ReportWarning]:
        """Warn if many boxes leave their image, and few would with the score second."""
        if written.score is None:
            return []
        is_box = written.coordinates.length == BOX_NUMBERS
        box = written.coordinates.select(is_box).values.reshape(-1, BOX_NUMBERS)
        outside = int(leaves_image(*box.T).sum())
        if outside <= max(0.1 * len(box), 2):
            return []
        score = written.score[is_box]
        outside_if_second = int(leaves_image(box[:, 1], box[:, 2], box[:, 3], score).sum())
        if outside <= 4 * outside_if_second:
            return []
        message = (
            f"{outside:,} of the {len(box):,} boxes in {self.path} leave their image, and "
            f"{outside_if_second:,} would if the score came second. They are read as "
            "'class cx cy w h score'; put the score last, or pass "
            "--fields class,score,cx,cy,w,h --normalized."
        )
        return [make_warning("score_position", message, suspect=bool(score.max() >= 0.1))]


def _is_label(words: list[str]) -> bool:
    if len(words) <= BOX_NUMBERS or not all(map(is_number, words)):
        return False
    return all(float(word) <= SLACK for word in words[1 : 1 + BOX_NUMBERS])


def _size_of_each_line(lines: Lines, size_of_file: list[Size]) -> np.ndarray:
    """(lines, 2) the width and height of each line's image."""
    sizes = np.array(size_of_file, float).reshape(-1, 2)
    is_unsized = ~np.all(sizes, axis=1)[lines.file]
    if is_unsized.any():
        file, _ = lines.origin(int(is_unsized.argmax()))
        problem = "the ground truth does not give this image's size."
        raise InputError(problem, file=file, fix="Pass --images FOLDER.")
    return sizes.take(lines.file, axis=0)


def _without_parent(truth: RawAnnotations) -> list[CategoryEntry]:
    """Roboflow's COCO export puts a parent category first, which YOLO's classes do not count."""
    if not truth.categories:
        return []
    first, *others = in_id_order(truth.categories, truth.path, "category")
    is_parent = first.name and all(category.parent == first.name for category in others)
    if not is_parent or first.id in truth.category.values:
        return []
    return [CategoryEntry(n, category.name) for n, category in enumerate(others)]
