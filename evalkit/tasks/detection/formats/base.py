"""What a format must do, and finding the one that a source is in. Nothing here imports NumPy."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, ClassVar

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.names import stem
from evalkit.io.recognition import Kind, Probe
from evalkit.tasks.detection.catalog import FORMATS, Fields, load_class
from evalkit.tasks.detection.options import DetectionOptions

if TYPE_CHECKING:
    from evalkit.tasks.detection.data.raw import RawAnnotations


class Format(ABC):
    """An instance reads one source, as ground truth or as predictions."""

    title: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]]  # what a source in this format can be
    fields: ClassVar[tuple[Fields, ...]] = ("boxes",)
    declares_classes: ClassVar[bool] = False  # if not, --names or the objects give the classes
    uses: ClassVar[Collection[str]] = ()  # which of --split and --images its ground truth needs

    def __init__(
        self, probe: Probe, options: DetectionOptions, runtime: Runtime, truth: "Format | None"
    ) -> None:
        """For predictions, `truth` is the ground truth's reader. Reading may begin here."""
        self.probe, self.path, self.options, self.runtime = probe, probe.path, options, runtime
        self.truth, self.wanted = truth, options.matching.geometry.fields
        if self.wanted not in self.fields:
            problem = f"{self.wanted} are needed, and cannot be read from {self.title}."
            raise InputError(
                problem,
                file=self.path,
                fix="Export it as COCO. To score boxes, run evalkit detect.",
            )

    @classmethod
    @abstractmethod
    def recognises(cls, probe: Probe) -> bool:
        """For a source of one of its `kinds`."""

    @classmethod
    def holds_masks(cls, probe: Probe) -> bool:
        """Whether `segment` should take the source for instance masks, not for label maps."""
        return "masks" in cls.fields and cls.recognises(probe)

    @abstractmethod
    def read(self, truth: "RawAnnotations | None") -> "RawAnnotations":
        """Ground truth if `truth` is None, else predictions for it."""


def formats_for(probe: Probe) -> Iterator[type[Format]]:
    """Those that a source of this kind can be in. Each is imported only when it is reached."""
    every = (load_class("formats", location) for location in FORMATS.values())
    return (format for format in every if probe.kind in format.kinds)


def find_format(probe: Probe, name: str | None) -> type[Format]:
    if name is not None:
        return load_class("formats", FORMATS[name])
    for format in formats_for(probe):
        if format.recognises(probe):
            return format
    fix = "Give COCO JSON, YOLO labels or Pascal VOC XML."
    raise InputError(
        f"{probe.description()}, which is no format of annotations that evalkit reads.",
        file=probe.path,
        fix=fix,
    )


def files_by_stem(files: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for file in files:
        if found.setdefault(stem(file), file) != file:
            problem = (
                f"{found[stem(file)]} has the same name, so their images cannot be told apart."
            )
            raise InputError(
                problem, file=file, fix="Give one split's folder, with distinct names."
            )
    return found
