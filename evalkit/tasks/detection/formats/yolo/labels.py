"""YOLO's label files, as ground truth or as predictions."""

import os
from itertools import islice

from msgspec.structs import replace

from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.io.entries import CategoryEntry, ImageEntry, in_id_order
from evalkit.io.fields import FieldError, as_id
from evalkit.io.images.sizes import IMAGE_SUFFIXES, image_size
from evalkit.io.names import FILE_SPELLINGS, positions_by_name
from evalkit.io.source import Source
from evalkit.tasks.detection.catalog import BOX, CORNERS, KEYPOINTS, SEGMENTATION
from evalkit.tasks.detection.data.raw import NEEDS_SIZES, NOMINAL_SIZE, Layout, RawAnnotations
from evalkit.tasks.detection.fields.records import Records
from evalkit.tasks.detection.formats.label_files import (
    LabelFilesFormat,
    ends_in_box,
    first_lines,
    is_number,
    label_lines,
)
from evalkit.tasks.detection.formats.yolo.dataset import (
    Skeleton,
    description_of,
    files_by_key,
    find_dataset,
    names_near,
)
from evalkit.tasks.detection.formats.yolo.lines import (
    SLACK,
    coco_shape,
    leaves_image,
    line_values,
    pose_values,
)
from evalkit.tasks.detection.formats.yolo.poses import (
    pose_fields,
    predicted_skeleton,
    true_skeleton,
)
from evalkit.tasks.detection.settings.box_conventions import Size
from evalkit.warning_codes import ReportWarning, make_warning

SAMPLE_LINES = 200


class YoloFormat(LabelFilesFormat):
    title, fields = "YOLO labels", (BOX, SEGMENTATION, KEYPOINTS, CORNERS)
    uses = ("split", "images")
    skeleton = Skeleton()  # of the pose lines that were read

    @classmethod
    def recognises(cls, source: Source) -> bool:
        """By most of the first lines, so that one bad line is refused as such."""
        if description_of(source):
            return True
        votes = [
            len(words) > 4
            and all(map(is_number, words))
            and all(float(word) <= SLACK for word in words[1:5])
            for words in first_lines(source)
        ]
        if not votes and source.kind == "folder":  # no detections, or the folder of images
            return not source.files(".json", ".csv")
        return 2 * sum(votes) >= max(len(votes), 1)

    @classmethod
    def holds_masks(cls, source: Source) -> bool:
        """A folder of label maps may hold a few text files too."""
        return bool(description_of(source)) or any(map(ends_in_box, first_lines(source)))

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        return self._read_truth() if truth is None else self._read_predictions(truth)

    def _read_truth(self) -> RawAnnotations:
        own = [] if description_of(self.source) else self.files()
        dataset = find_dataset(self.source, own, self.options.split, self.options.images)
        images = dataset.images
        if self.field.needs_image_size and not images:
            problem = f"its {self.field.noun} need the images' sizes."
            raise InputError(problem, file=self.path, fix=NEEDS_SIZES)
        sizes = {key: image_size(file) for key, file in images.items()}
        sizes = sizes or dict.fromkeys(dataset.labels, NOMINAL_SIZE)
        raw = self._read_labels(dict(sorted(dataset.labels.items())), sizes, dataset.skeleton)
        raw.sigmas = dataset.skeleton.sigmas
        raw.images = [
            ImageEntry(as_id(key, ""), dataset.file_names[key], height, width)
            for key, (width, height) in sizes.items()
        ]
        raw.categories = [CategoryEntry(n, name) for n, name in dataset.names.items()]
        raw.warnings += dataset.warnings
        return raw if images else raw.without_sizes()

    def _read_predictions(self, truth: RawAnnotations) -> RawAnnotations:
        if self.source.kind != "folder" and description_of(self.source):
            raise InputError("this describes a data set.", file=self.path, fix=TRUTH_FIRST)
        has_subfolders = any("/" in str(entry.id) for entry in truth.images)
        files = files_by_key(self.files()) if has_subfolders else self.files_by_image(truth)
        if not files and self.source.files(*IMAGE_SUFFIXES, ".json"):
            fix = "Give the folder of .txt files, or the JSON file itself."
            raise InputError("it holds no label files.", file=self.path, fix=fix)
        declared = [entry.name or str(entry.id) for entry in truth.images]
        positions = positions_by_name(declared, list(files), FILE_SPELLINGS)
        # The join refuses an unknown image, or leaves it out.
        sizes = {
            name: (1, 1) if n < 0 else (truth.images[n].width, truth.images[n].height)
            for name, n in zip(files, positions, strict=True)
        }
        skeleton = self.truth.skeleton if isinstance(self.truth, YoloFormat) else Skeleton()
        if self.field.reads("keypoints") and not skeleton.points and truth.points:
            skeleton = Skeleton(int(truth.points.length.max()) // 3, 3)
        raw = self._read_labels(files, sizes, skeleton)
        folder = self.path if self.source.kind == "folder" else os.path.dirname(self.path)
        named = [
            CategoryEntry(n, name)
            for n, name in names_near(self.source.at(folder), levels=1).items()
        ]
        listed = [ImageEntry(as_id(name, ""), None) for name in files]
        return replace(raw, images=listed, categories=named or _without_parent(truth))

    def _point_values(
        self, files: dict[str, str], known: Skeleton
    ) -> tuple[int, list[ReportWarning]]:
        """How many numbers follow the box on a line. It also sets `skeleton`."""
        every = (words for file in files.values() for _, words in label_lines(self.source.at(file)))
        is_truth, lines = self.truth is None, [*islice(every, SAMPLE_LINES)]
        if self.field.reads("keypoints"):
            known = (
                true_skeleton(known, lines, self.path)
                if is_truth
                else predicted_skeleton(known, lines)
            )
        warnings = []
        if (
            not known.points
            and not self.field.reads("poly")
            and (found := pose_values(lines, is_truth))
        ):
            message = (
                f"The lines of {self.path} were read as a box and keypoints. The boxes were "
                "scored; --keypoints scores the points."
            )
            known, warnings = Skeleton.of_length(found), [make_warning("pose_lines", message)]
        self.skeleton = known
        return known.length, warnings

    def _read_labels(
        self, files: dict[str, str], sizes: dict[str, Size], known: Skeleton
    ) -> RawAnnotations:
        is_truth, (point_values, warnings) = self.truth is None, self._point_values(files, known)
        records = Records(self.path, is_truth, self.field)
        boxes, outside = 0, [0, 0]  # with the score last, and with it second
        top_score = 0.0
        for image, file in files.items():
            for place, words in label_lines(self.source.at(file)):
                try:
                    values = line_values(words, is_truth, point_values)
                except FieldError as error:
                    raise error.at(file, place) from None
                if not all(sizes[image]):
                    problem = "the ground truth does not give this image's size."
                    raise InputError(problem, file=file, fix="Pass --images FOLDER.")
                if not is_truth and len(values) == 6:
                    boxes += 1
                    outside[0] += leaves_image(*values[1:5])
                    outside[1] += leaves_image(*values[2:])
                    top_score = max(top_score, values[-1])
                score = None if is_truth else values.pop()
                shape = coco_shape([v * sizes[image][n % 2] for n, v in enumerate(values[1:])])
                if self.field.reads("keypoints"):
                    try:
                        shape |= pose_fields(
                            words, self.skeleton, sizes[image], shape["bbox"], is_truth
                        )
                    except FieldError as error:
                        raise error.at(file, place) from None
                records.add(
                    file, place, image_id=image, category_id=values[0], score=score, **shape
                )
        if outside[0] > max(0.1 * boxes, 4 * outside[1], 2):
            message = (
                f"{outside[0]:,} of the {boxes:,} boxes in {self.path} leave their image, and "
                f"{outside[1]:,} would if the score came second. They are read as "
                "'class cx cy w h score'; put the score last."
            )
            warnings.append(make_warning("score_position", message, suspect=top_score >= 0.1))
        raw = records.raw(Layout("file", "index", None))
        return replace(raw, warnings=[*raw.warnings, *warnings])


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
