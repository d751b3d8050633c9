"""The options of `segment` for label maps."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from evalkit.errors import InputError, short_list
from evalkit.io.arguments import GivenNames
from evalkit.io.classes.mapping import ClassMaps
from evalkit.io.source import Source
from evalkit.options.declaration import Option
from evalkit.options.shared import (
    BOUNDARY,
    BOUNDARY_RATIO,
    CLASS_MAP,
    LABEL_KEY,
    NAMES,
    ONLY_IMAGES,
    PRED_KEY,
    PRED_NAMES,
    PRED_SUFFIX,
    RESIZE,
    SCORE_KIND,
    SKIP_IMAGES,
    TRUTH_SUFFIX,
    USUAL_BOUNDARY_RATIO,
    check_threshold,
    source_called,
)
from evalkit.options.values import (
    ByClass,
    Integers,
    NumberByClass,
    Path,
    by_class,
    comma_separated,
    integers_or_none,
    number,
)
from evalkit.tasks.semantic.overlap.regions import Regions

# Headings in the help.
MAPS = "Label maps"
CASES = "Cases and volumes"
OBJECTS = "Objects in label maps"

USUAL_IOU = 0.5
USUAL_OBJECT_SIZES = (100.0, 1000.0)

# The options that need objects; values that are classes or scores; and one class for each pixel.
OF_OBJECTS = ("iou", "min_size", "object_sizes")
OF_CLASSES = ("pred_names", "class_map", "threshold", "scores", "background", "colors")
OF_SINGLE_LABELS = ("pred_names", "class_map", "colors", "instance_ids")

# The traits of tasks, which say how the maps are stored. Some options need one.
IN_FOLDERS = "folders"
IN_IMAGES = "images"
IN_TENSORS = "tensors"


def _spacing(value: Any, flag: str) -> tuple[float, ...]:
    sizes = tuple(number(part, flag) for part in comma_separated(value))
    if len(sizes) not in (2, 3) or not all(0 < size < math.inf for size in sizes):
        fix = "Give a positive size for each axis: two for images, three for volumes."
        raise InputError(f"{flag} is {short_list(list(sizes))}.", fix=fix)
    return sizes


def _least_iou(value: Any, flag: str) -> float:
    values = [number(part, flag) for part in comma_separated(value)]
    if len(values) != 1 or not 0 <= values[0] <= 1:
        fix = "For label maps, give one value from 0 to 1, such as 0.5."
        raise InputError(f"{flag} is {short_list(values)}.", fix=fix)
    return values[0]


def _object_sizes(value: Any, flag: str) -> tuple[float, ...]:
    sizes = tuple(number(part, flag) for part in comma_separated(value))
    if len(sizes) != 2 or not 0 < sizes[0] < sizes[1] < math.inf:
        fix = "Give the sizes at which medium and large objects begin, such as 100,1000."
        raise InputError(f"{flag} is {short_list(list(sizes))}.", fix=fix)
    return sizes


class SemanticOptions(Struct, frozen=True, kw_only=True):
    """How to read and score label maps."""

    names: Annotated[GivenNames | None, NAMES] = None
    pred_names: Annotated[GivenNames | None, PRED_NAMES] = None
    class_map: Annotated[ClassMaps, CLASS_MAP] = ClassMaps()
    only_images: Annotated[Source | None, replace(ONLY_IMAGES, needs=IN_FOLDERS)] = None
    skip_images: Annotated[Source | None, replace(SKIP_IMAGES, needs=IN_FOLDERS)] = None
    ignore_index: Annotated[
        tuple[int, ...] | None,
        Option(
            "The labels to leave out, such as 0,255, or the word none. Default: 255, unless the "
            "masks are binary.",
            "LABELS",
            MAPS,
            accepts=Integers,
            parse=integers_or_none,
            may_be_empty=True,
        ),
    ] = None
    resize: Annotated[bool, RESIZE] = False
    threshold: Annotated[
        float | None,
        Option(
            "A pixel is foreground when its probability, or raw score, is at least VALUE. In soft "
            "and JPEG masks, white is 1. Default: 0.5.",
            "VALUE",
            MAPS,
        ),
    ] = None
    scores: Annotated[
        Literal["logits", "probabilities", "raw"] | None, replace(SCORE_KIND, heading=MAPS)
    ] = None
    background: Annotated[
        str | None,
        Option(
            "A class to leave out of the means. Confusing it with another class still counts as "
            "a mistake. Default: none, or 0 with --per-case or --per-object.",
            "CLASS",
            MAPS,
            accepts=int | str,
            parse=lambda value, flag: str(value),
        ),
    ] = None
    multilabel: Annotated[
        bool,
        Option(
            "The classes overlap. Both sides have a channel for each, which is decided on its own "
            "at --threshold.",
            heading=MAPS,
        ),
    ] = False
    per_case: Annotated[
        bool,
        Option("Add Dice and surface distances for each image or volume.", heading=CASES),
    ] = False
    per_object: Annotated[
        bool,
        Option(
            "Count the connected pieces of each class, such as lesions. They match at --iou, "
            "which is then one value, by default 0.5.",
            heading=OBJECTS,
        ),
    ] = False
    instance_ids: Annotated[
        bool,
        Option(
            "Each value but 0 is one object, as Cellpose and StarDist write them. Match and count "
            "those.",
            heading=OBJECTS,
        ),
    ] = False
    iou: Annotated[
        float | None,
        Option(
            "The IoU that a match of two objects needs. 0 accepts any overlap. Default: 0.5.",
            "VALUE",
            OBJECTS,
            accepts=float | str,
            parse=_least_iou,
        ),
    ] = None
    min_size: Annotated[
        int | None,
        Option("Leave out the objects of fewer pixels, on both sides.", "PIXELS", OBJECTS),
    ] = None
    object_sizes: Annotated[
        tuple[float, ...] | None,
        Option(
            "The sizes at which medium and large objects begin: in pixels, or as an area or volume "
            "where there is a spacing. Default: 100,1000.",
            "A,B",
            OBJECTS,
            accepts=str | Sequence[float],
            parse=_object_sizes,
        ),
    ] = None
    boundary: Annotated[bool, BOUNDARY] = False
    boundary_ratio: Annotated[float, BOUNDARY_RATIO] = USUAL_BOUNDARY_RATIO
    tolerance: Annotated[
        ByClass,
        Option(
            "Add surface Dice, for which two surfaces agree within this distance. Write "
            "CLASS=VALUE for one class.",
            "VALUE",
            CASES,
            accepts=NumberByClass,
            parse=by_class,
            repeatable=True,
            requires="per_case",
        ),
    ] = ByClass()
    spacing: Annotated[
        tuple[float, ...],
        Option(
            "The size of a pixel along each axis, such as 3,0.7,0.7. Three values make an array a "
            "volume. Default: the NIfTI header's, or 1.",
            "A,B[,C]",
            CASES,
            accepts=str | Sequence[float],
            parse=_spacing,
        ),
    ] = ()
    colors: Annotated[
        Source | None,
        Option(
            "For RGB masks: a file with a line 'name R G B' for each class.",
            "FILE",
            MAPS,
            accepts=Path,
            open=source_called("colors"),
            needs=IN_IMAGES,
        ),
    ] = None
    truth_suffix: Annotated[str | None, replace(TRUTH_SUFFIX, heading=MAPS, needs=IN_FOLDERS)] = (
        None
    )
    pred_suffix: Annotated[str | None, replace(PRED_SUFFIX, heading=MAPS, needs=IN_FOLDERS)] = None
    pred_key: Annotated[str | None, replace(PRED_KEY, needs=IN_TENSORS)] = None
    label_key: Annotated[str | None, replace(LABEL_KEY, needs=IN_TENSORS)] = None
    regions: Regions | None = None  # no option: the task finds them in --names

    def __post_init__(self) -> None:
        check_threshold(self.threshold, self.scores == "raw")
        if self.scores == "raw" and self.threshold is None:
            fix = "Pass --threshold VALUE. To measure them at every threshold, use evalkit anomaly."
            raise InputError("raw scores have no default threshold.", fix=fix)
        for value in (self.tolerance.overall, *self.tolerance.classes.values()):
            if value is not None and not 0 <= value < math.inf:
                raise InputError(f"--tolerance is {value:g}.", fix="Give a distance, such as 2.")
        if self.min_size is not None and self.min_size < 0:
            raise InputError(f"--min-size is {self.min_size}.", fix="Give a number of pixels.")
        if not self.counts_objects and (flag := self._first_given(OF_OBJECTS)):
            problem = f"{flag} has no effect without --per-object or --instance-ids."
            raise InputError(problem, fix="Add one of them.")
        if self.instance_ids:
            self._check_instance_ids()
        if self.multilabel:
            self._check_overlapping()

    def with_regions(self, regions: Regions) -> "SemanticOptions":
        """These options, for classes that are regions."""
        self._check_overlapping()
        return replace(self, regions=regions)

    def _check_overlapping(self) -> None:
        if flag := self._first_given(OF_SINGLE_LABELS):
            raise InputError(f"{flag} does not apply to classes that overlap.", fix="Leave it out.")

    def _first_given(self, keywords: Sequence[str]) -> str | None:
        """The flag of the first of these options that is set."""
        for keyword in keywords:
            value = getattr(self, keyword)
            if value is not None and value is not False and value != ClassMaps():
                return "--" + keyword.replace("_", "-")
        return None

    def _check_instance_ids(self) -> None:
        if flag := self._first_given(OF_CLASSES):
            problem = f"{flag} does not apply to --instance-ids, whose values are no classes."
            raise InputError(problem, fix="Leave it out.")
        if {0, 1} & set(self.ignore_index or ()):
            problem = "under --instance-ids, 0 is the background and 1 is an object."
            raise InputError(problem, fix="Mark the pixels to ignore with another value.")

    @property
    def classes_overlap(self) -> bool:
        """Whether a pixel can have several classes."""
        return self.multilabel or self.regions is not None

    @property
    def ignored_in_channels(self) -> tuple[int, ...]:
        """The true values to leave out where classes overlap."""
        if self.ignore_index == () or self.regions is None:
            return self.ignore_index or ()
        return (*self.regions.ignored, *(self.ignore_index or ()))

    @property
    def counts_objects(self) -> bool:
        """Whether objects are matched and counted."""
        return self.per_object or self.instance_ids

    @property
    def least_iou(self) -> float:
        """The IoU that a match of two objects needs."""
        return USUAL_IOU if self.iou is None else self.iou

    @property
    def least_pixels(self) -> int:
        """The size of the smallest object that counts."""
        return max(self.min_size or 1, 1)

    @property
    def size_limits(self) -> tuple[float, ...]:
        """The sizes at which medium and large objects begin."""
        return self.object_sizes or USUAL_OBJECT_SIZES

    @property
    def says_volumes(self) -> bool:
        """Whether --spacing says that the arrays are volumes."""
        return len(self.spacing) == 3
