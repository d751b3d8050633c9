"""What a format must do, and finding the one that a source is in. Nothing here imports NumPy."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, ClassVar

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.files import unused_file_warnings
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.io.kinds import Kind
from evalkit.io.names import base_name, stem
from evalkit.io.source import Source
from evalkit.tasks.detection.catalog import BOX, FORMATS, SEGMENTATION, ShapeField, load_class
from evalkit.tasks.detection.settings.options import DetectionOptions
from evalkit.warning_codes import ReportWarning

if TYPE_CHECKING:
    from evalkit.tasks.detection.data.raw import RawAnnotations

ANNOTATION_SUFFIXES = (".txt", ".xml", ".json", ".csv")
# Files that often lie in a folder of labels, and hold none.
BESIDE_LABELS = re.compile(
    r"((class(es|_names)?|labels?|labelmap|notes|train|val|valid|test|trainval)|(readme|license).*)\.\w+",
    re.IGNORECASE,
)
KNOWN_FORMATS = (
    "Give COCO JSON, YOLO labels, VOC XML, an export of CVAT, LabelMe or Label Studio, or a "
    "table with a header such as filename,class,xmin,ymin,xmax,ymax,score."
)


class Format(ABC):
    """An instance reads one source, as ground truth or as predictions.

    It gives the shapes in `self.field`, which is the field that the geometry has declared.
    """

    title: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]]  # what a source in this format can be
    fields: ClassVar[tuple[ShapeField, ...]] = (BOX,)  # the shapes that it can give
    main_field: ClassVar[ShapeField] = BOX  # what `detect` scores, unless a flag selects another
    declares_classes: ClassVar[bool] = False  # if not, --names or the objects give the classes
    suffixes: ClassVar[tuple[str, ...]] = ()  # of its files, if a folder can hold them
    lists_empty_images: ClassVar[bool] = True  # if not, --images adds those without objects
    uses: ClassVar[Collection[str]] = ()  # which of --split and --images its ground truth needs

    def __init__(
        self, source: Source, options: DetectionOptions, runtime: Runtime, truth: "Format | None"
    ) -> None:
        """For predictions, `truth` is the ground truth's reader. Reading may begin here."""
        self.source = source
        self.path = source.path
        self.options = options
        self.runtime = runtime
        self.truth = truth
        self.is_truth = truth is None
        self.field = options.matching.geometry.field
        self._used_files: set[str] | None = None  # those of a folder that `files` has handed out
        if not self.can_give(self.field):
            raise InputError(
                f"{self.field.noun} are needed, and cannot be read from {self.title}.",
                file=self.path,
                fix="Export it as COCO. To score upright boxes, run evalkit detect without a "
                "flag for another shape.",
            )

    @classmethod
    @abstractmethod
    def recognises(cls, source: Source) -> bool:
        """Whether the source is in this format. It is called only for sources of its `kinds`."""

    @classmethod
    def can_give(cls, field: ShapeField) -> bool:
        """Whether such shapes can be read from this format."""
        return field in cls.fields

    @classmethod
    def holds_masks(cls, source: Source) -> bool:
        """Whether `segment` should take the source for instance masks, not for label maps."""
        return cls.can_give(SEGMENTATION) and cls.recognises(source)

    @classmethod
    def owns(cls, file: Source) -> bool:
        """Whether a file that has one of the `suffixes` is in this format."""
        return True

    @abstractmethod
    def read(self, truth: "RawAnnotations | None") -> "RawAnnotations":
        """The ground truth if `truth` is None, else the predictions for it."""

    def load(self, truth: "RawAnnotations | None") -> "RawAnnotations":
        """What `read` gives, with a warning about the folder's annotations that it passed over."""
        raw = self.read(truth)
        if self._used_files is not None:
            raw.warnings = [*raw.warnings, *self._unused_file_warnings(self._used_files)]
        return raw

    def picture_folder(self) -> str | None:
        """The folder of a ground truth's pictures, if they lie beside its labels."""
        if not os.path.exists(self.path):
            return None
        folder = self.path if self.source.kind == "folder" else os.path.dirname(self.path)
        names = os.listdir(folder or os.curdir)
        has_pictures = any(name.lower().endswith(IMAGE_SUFFIXES) for name in names)
        return (folder or os.curdir) if has_pictures else None

    def files(self) -> list[str]:
        """The source itself, or those of a folder's files that are in this format."""
        if self.source.kind != "folder":
            return [self.path]
        candidates = self.source.files(*self.suffixes)
        paths = [path for path in candidates if self.owns(self.source.at(path))]
        self._used_files = set(paths)
        return paths

    def files_by_image(self, truth: "RawAnnotations | None") -> dict[str, str]:
        """The files by the stem of each, which names its image.

        If both sides are single files, they are about one image, whatever their names.
        """
        if truth and self.truth and len(truth.images) == 1:
            are_single_files = "folder" not in (self.source.kind, self.truth.source.kind)
            if are_single_files:
                image = truth.images[0]
                return {image.name or str(image.id): self.path}
        return files_by_stem(self.files())

    def _unused_file_warnings(self, used_files: set[str]) -> list[ReportWarning]:
        """A file is no loss if another file holds the labels of its image."""
        labelled_images = {stem(path) for path in used_files}
        unused = []
        for path in self.source.files(*ANNOTATION_SUFFIXES):
            if path in used_files or stem(path) in labelled_images:
                continue
            if not BESIDE_LABELS.fullmatch(base_name(path)):
                unused.append(path)
        reason = f"{self.path} was read as {self.title}"
        return unused_file_warnings(unused, reason, "Convert or move them.")


def formats_for(source: Source) -> Iterator[type[Format]]:
    """The formats that a source of this kind can be in. Each is imported only when needed."""
    for location in FORMATS.values():
        format = load_class("formats", location)
        if source.kind in format.kinds:
            yield format


def implied_field(truth: Source) -> ShapeField:
    """The field that `detect` scores for this ground truth, unless a flag selects another.

    Only formats of text lines imply anything but boxes, so no other source is looked into.
    """
    if os.path.exists(truth.path) and truth.kind in ("folder", "text"):
        for format in formats_for(truth):
            if format.main_field != Format.main_field and format.recognises(truth):
                return format.main_field
    return Format.main_field


def find_format(source: Source, name: str | None, is_truth: bool = True) -> type[Format]:
    """The format of this name, or else the first that recognises the source."""
    if name is not None:
        return load_class("formats", FORMATS[name])
    for format in formats_for(source):
        if format.recognises(source):
            return format
    from evalkit.tasks.detection.formats.suggestion import advice

    how_to_read = advice(source, is_truth)
    is_json = source.kind != "folder" and source.head.startswith(("[", "{"))
    if is_json and (not how_to_read or source.has_key("category_id")):
        return find_format(source, "coco")  # its reader says what the JSON lacks
    problem = f"{source.description()}, which is not an annotation format that evalkit reads."
    fix = how_to_read or KNOWN_FORMATS
    documents = source.files(".json", ".csv")
    if len(documents) == 1:
        fix = f"Give the file itself: {documents[0]}"
    raise InputError(problem, file=source.path, fix=fix)


def files_by_stem(files: list[str]) -> dict[str, str]:
    """The files by their stems. Two files with one stem are refused."""
    by_stem: dict[str, str] = {}
    for file in files:
        first = by_stem.setdefault(stem(file), file)
        if first != file:
            raise same_name(file, first)
    return by_stem


def same_name(file: str, other: str) -> InputError:
    """The refusal of two files that would name one image."""
    problem = f"{other} has the same name, so their images cannot be told apart."
    return InputError(problem, file=file, fix="Give one split's folder, with distinct names.")
