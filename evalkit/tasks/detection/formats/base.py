"""What a format must do, and finding the one that a source is in. Nothing here imports NumPy."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, ClassVar

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.files import unused_file_warnings
from evalkit.io.kinds import Kind
from evalkit.io.names import base_name, stem
from evalkit.io.source import Source
from evalkit.tasks.detection.catalog import FORMATS, Fields, load_class
from evalkit.tasks.detection.settings.options import DetectionOptions

if TYPE_CHECKING:
    from evalkit.tasks.detection.data.raw import RawAnnotations

ANNOTATIONS = (".txt", ".xml", ".json", ".csv")
BESIDE_LABELS = re.compile(
    r"((class(es|_names)?|labels?|labelmap|notes|train|val|valid|test|trainval)|(readme|license).*)\.\w+",
    re.IGNORECASE,
)
KNOWN_FORMATS = (
    "Give COCO JSON, YOLO labels, VOC XML, an export of CVAT, LabelMe or Label Studio, or a "
    "table with a header such as filename,class,xmin,ymin,xmax,ymax,score."
)


class Format(ABC):
    """An instance reads one source, as ground truth or as predictions."""

    title: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]]  # what a source in this format can be
    fields: ClassVar[tuple[Fields, ...]] = ("boxes",)
    geometry: ClassVar[str] = "boxes"  # that `detect` scores, unless a flag names another
    declares_classes: ClassVar[bool] = False  # if not, --names or the objects give the classes
    suffixes: ClassVar[tuple[str, ...]] = ()  # of its files, if a folder can hold them
    lists_empty_images: ClassVar[bool] = True  # if not, --images adds those without objects
    uses: ClassVar[Collection[str]] = ()  # which of --split and --images its ground truth needs

    def __init__(
        self, source: Source, options: DetectionOptions, runtime: Runtime, truth: "Format | None"
    ) -> None:
        """For predictions, `truth` is the ground truth's reader. Reading may begin here."""
        self.source, self.path, self.options, self.runtime = source, source.path, options, runtime
        self.truth, self.wanted = truth, options.matching.geometry.fields
        self.used: set[str] | None = None  # the files of a folder that `files` has handed out
        if self.wanted not in self.fields:
            noun = "oriented boxes" if self.wanted == "oriented" else self.wanted
            problem = f"{noun} are needed, and cannot be read from {self.title}."
            raise InputError(
                problem,
                file=self.path,
                fix="Export it as COCO. To score upright boxes, run evalkit detect without a "
                "flag for another shape.",
            )

    @classmethod
    @abstractmethod
    def recognises(cls, source: Source) -> bool:
        """Whether the source is in this format. It is called only for sources of its `kinds`."""

    @classmethod
    def holds_masks(cls, source: Source) -> bool:
        """Whether `segment` should take the source for instance masks, not for label maps."""
        return "masks" in cls.fields and cls.recognises(source)

    @abstractmethod
    def read(self, truth: "RawAnnotations | None") -> "RawAnnotations":
        """Ground truth if `truth` is None, else predictions for it."""

    def files(self) -> list[str]:
        """The source itself, or those of a folder's files that are in this format."""
        if self.source.kind != "folder":
            return [self.path]
        found = [
            path for path in self.source.files(*self.suffixes) if self.owns(self.source.at(path))
        ]
        self.used = set(found)
        return found

    @classmethod
    def owns(cls, file: Source) -> bool:
        """Whether a file that has one of the `suffixes` is in this format."""
        return True

    def files_by_image(self, truth: "RawAnnotations | None") -> dict[str, str]:
        """By the stem of each file. Two single files are of one image, whatever their names."""
        if (
            truth
            and self.truth
            and len(truth.images) == 1
            and "folder" not in (self.source.kind, self.truth.source.kind)
        ):
            return {truth.images[0].name or str(truth.images[0].id): self.path}
        return files_by_stem(self.files())

    def load(self, truth: "RawAnnotations | None") -> "RawAnnotations":
        """What `read` gives, with a warning about the folder's annotations that it passed over."""
        raw = self.read(truth)
        if self.used is not None:
            others = [path for path in self.source.files(*ANNOTATIONS) if path not in self.used]
            images = {stem(path) for path in self.used}
            unused = [
                p
                for p in others
                if stem(p) not in images and not BESIDE_LABELS.fullmatch(base_name(p))
            ]
            reason = f"{self.path} was read as {self.title}"
            raw.warnings = [
                *raw.warnings,
                *unused_file_warnings(unused, reason, "Convert or move them."),
            ]
        return raw


def formats_for(source: Source) -> Iterator[type[Format]]:
    """The formats that a source of this kind can be in. Each is imported only when needed."""
    every = (load_class("formats", location) for location in FORMATS.values())
    return (format for format in every if source.kind in format.kinds)


def implied_geometry(truth: Source) -> str:
    """The geometry that the format implies. Only text formats imply anything but boxes."""
    has_lines = os.path.exists(truth.path) and truth.kind in ("folder", "text")
    formats = formats_for(truth) if has_lines else ()
    implying = (format for format in formats if format.geometry != Format.geometry)
    return next((f.geometry for f in implying if f.recognises(truth)), Format.geometry)


def find_format(source: Source, name: str | None) -> type[Format]:
    if name is not None:
        return load_class("formats", FORMATS[name])
    for format in formats_for(source):
        if format.recognises(source):
            return format
    if source.kind != "folder" and source.head.startswith(("[", "{")):
        return find_format(source, "coco")  # its reader says what the JSON lacks
    problem = f"{source.description()}, which is not an annotation format that evalkit reads."
    fix = KNOWN_FORMATS
    if len(documents := source.files(".json", ".csv")) == 1:
        fix = f"Give the file itself: {documents[0]}"
    raise InputError(problem, file=source.path, fix=fix)


def files_by_stem(files: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for file in files:
        if found.setdefault(stem(file), file) != file:
            raise same_name(file, found[stem(file)])
    return found


def same_name(file: str, other: str) -> InputError:
    problem = f"{other} has the same name, so their images cannot be told apart."
    return InputError(problem, file=file, fix="Give one split's folder, with distinct names.")
