"""The options of `data`."""

from typing import Annotated, Any

from msgspec import Struct
from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.io.arguments import GivenNames
from evalkit.io.source import Source
from evalkit.options.declaration import COMMON, INPUT, OUTPUT, Option, borrowed_option
from evalkit.options.run import RunOptions
from evalkit.options.shared import NAMES
from evalkit.options.values import Path
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.detection.settings.box_conventions import BoxFormat
from evalkit.tasks.detection.settings.field_list import FieldList
from evalkit.tasks.detection.settings.options import DetectionOptions

SAMPLE_SIZE = "What the split can show"  # a heading of --help
SMALLEST_MARGIN = 0.001


def _parse_margin(value: float, flag: str) -> float:
    if not SMALLEST_MARGIN <= value < 0.5:
        fix = "Give a fraction from 0.001 to under 0.5: 5 percentage points are 0.05."
        raise InputError(f"{flag} is {value:g}.", fix=fix)
    return value


def _parse_recall(value: float, flag: str) -> float:
    if not 0 <= value <= 1:
        raise InputError(f"{flag} is {value:g}.", fix="Give a rate, such as 0.95.")
    return value


def _reworded(group: type[Struct], keyword: str, help: str, **changes: Any) -> Option:
    """Another command's option, with the help that it needs here."""
    return replace(borrowed_option(group, keyword), help=help, selects=False, **changes)


def _of_reader(group: type[Struct], keyword: str) -> Option:
    return replace(borrowed_option(group, keyword), selects=False)


class DatasetOptions(Struct, frozen=True, kw_only=True):
    """The options of `data`. Those that say how to read a ground truth go on to its reader."""

    save_leaks: Annotated[
        str | None,
        Option(
            "Save the names of one split's leaked images in this file, for --skip-images.",
            "FILE",
            COMMON,
            accepts=Path,
        ),
    ] = None
    to_coco: Annotated[
        str | None,
        Option("Write one split's ground truth as COCO JSON.", "FILE", OUTPUT, accepts=Path),
    ] = None
    split: Annotated[
        str | None,
        Option("The split for --save-leaks and --to-coco. Default: val.", "NAME", OUTPUT),
    ] = None

    margin: Annotated[
        float,
        Option(
            "How far a class's 95% interval may reach to either side.",
            "RATE",
            SAMPLE_SIZE,
            parse=_parse_margin,
        ),
    ] = 0.05
    expected_recall: Annotated[
        float,
        Option(
            "The recall at which intervals are worked out. They are widest at 0.5.",
            "RATE",
            SAMPLE_SIZE,
            parse=_parse_recall,
        ),
    ] = 0.9

    images: Annotated[
        str | None,
        _reworded(
            RunOptions,
            "images",
            "The folder with the pictures of all splits, if they are not beside their labels.",
            heading=COMMON,
        ),
    ] = None
    groups: Annotated[
        str | None,
        _reworded(
            RunOptions,
            "groups",
            "The column that groups related images, such as those of one patient or video. A "
            "group that is also in training is a leak. It is a column of --slices or of each "
            "split's own table.",
            heading=INPUT,
        ),
    ] = None
    slices: Annotated[
        Source | None,
        _reworded(
            RunOptions,
            "slices",
            "The table of all images that has the column of --groups.",
            heading=INPUT,
            requires="groups",
        ),
    ] = None
    names: Annotated[GivenNames | None, replace(NAMES, heading=INPUT)] = None
    encoding: Annotated[str | None, _of_reader(RunOptions, "encoding")] = None
    truth_format: Annotated[str | None, _of_reader(DetectionOptions, "truth_format")] = None
    truth_fields: Annotated[
        FieldList | None,
        _reworded(DetectionOptions, "truth_fields", "How the boxes are laid out, as for detect."),
    ] = None
    truth_box_format: Annotated[
        BoxFormat | None, _of_reader(DetectionOptions, "truth_box_format")
    ] = None
    label_key: Annotated[str | None, _of_reader(ClassifyOptions, "label_key")] = None
    id_key: Annotated[
        str | None, _reworded(ClassifyOptions, "id_key", "The column that names the pictures.")
    ] = None
    multilabel: Annotated[bool, _of_reader(ClassifyOptions, "multilabel")] = False

    shows_pictures: bool = False  # set by the task, if a page will be drawn

    def __post_init__(self) -> None:
        if self.split and not (self.save_leaks or self.to_coco):
            problem = "--split has no effect without --save-leaks or --to-coco."
            raise InputError(problem, fix="Leave it out: every split is checked.")
        if self.save_leaks and self.save_leaks == self.to_coco:
            problem = "--save-leaks and --to-coco name one file."
            raise InputError(problem, file=self.save_leaks, fix="Choose another name.")

    @property
    def group_column(self) -> str | None:
        """The column of --groups. The word none says that there is none."""
        if self.groups is None or self.groups.lower() == "none":
            return None
        return self.groups

    @property
    def describes_objects(self) -> bool:
        """Whether an option says that the ground truth has boxes."""
        return bool(self.truth_format or self.truth_fields or self.truth_box_format)

    @property
    def describes_classes(self) -> bool:
        """Whether an option says that the ground truth has classes of whole images."""
        return bool(self.label_key or self.id_key or self.multilabel)
