"""The options of `detect`, and of `segment` for instance masks."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.io.arguments import GivenNames
from evalkit.io.classes.mapping import ClassMaps
from evalkit.io.classes.table import FREQUENCIES
from evalkit.io.source import Source
from evalkit.options.declaration import COMMON, Option
from evalkit.options.shared import (
    BOUNDARY_RATIO,
    CLASS_MAP,
    IMAGES,
    NAMES,
    ONLY_IMAGES,
    PRED_NAMES,
    SKIP_IMAGES,
    SKIP_UNKNOWN_IMAGES,
    USUAL_BOUNDARY_RATIO,
)
from evalkit.options.values import (
    ByClass,
    Integers,
    NumberByClass,
    Path,
    by_class,
    integers,
    number,
    words,
)
from evalkit.tasks.detection.catalog import (
    DEFAULT_GEOMETRY,
    FORMATS,
    HAS_ANGLES,
    HAS_BOUNDARIES,
    HAS_BOXES,
    HAS_SIGMAS,
    GeometryEntry,
)
from evalkit.tasks.detection.protocols import PROTOCOLS, BenchmarkProtocol
from evalkit.tasks.detection.settings.box_conventions import BoxConventions, BoxFormat
from evalkit.tasks.detection.settings.field_list import FIELDS, FieldList, parse_fields
from evalkit.tasks.detection.settings.ranges import (
    ALL_AREAS,
    MOST_THRESHOLDS,
    AreaRange,
    parse_area_ranges,
    parse_sigmas,
    parse_thresholds,
    size_ranges,
    threshold_range,
)

MATCHING = "Matching"  # a heading of --help
AngleUnit = Literal["radians", "degrees", "degrees-ccw"]
MOST_RANGES = 16
NO_CAP = 1 << 31
ROUNDING = 1e-12
LARGEST_SIGMA = 1e3
USUAL_CONF = 0.25
USUAL_CONF_IOU = 0.5
COCO_THRESHOLDS = threshold_range(0.5, 0.95)


class MatchingOptions(Struct, frozen=True, kw_only=True):
    """How detections are matched and scored. An empty value stands for the protocol's own."""

    conf: Annotated[
        ByClass,
        Option(
            "The confidence threshold for precision, recall and the confusion matrix. Write "
            "CLASS=VALUE for one class. Default: 0.25.",
            "VALUE",
            COMMON,
            NumberByClass,
            partial(by_class, last_wins=True),
            repeatable=True,
        ),
    ] = ByClass()
    protocol: Annotated[
        str | None,
        Option(
            "Score by the rules of this benchmark, instead of COCO's.",
            "NAME",
            MATCHING,
            choices=(*PROTOCOLS,),
        ),
    ] = None
    iou: Annotated[
        tuple[float, ...],
        Option(
            "The IoU thresholds for AP: one value, a list such as 0.5,0.75, or FIRST:LAST:STEP. "
            "Default: 0.5:0.95:0.05.",
            "VALUES",
            MATCHING,
            float | str | Sequence[float],
            parse_thresholds,
        ),
    ] = ()
    conf_iou: Annotated[
        float | None,
        Option(
            "The IoU that a match needs for precision, recall, --errors and --thresholds. "
            "Default: 0.5.",
            "VALUE",
            MATCHING,
            parse=number,
        ),
    ] = None
    max_dets: Annotated[
        tuple[int, ...],
        Option(
            "The most detections that AP and AR use for each image and class. AP uses the largest "
            "value. Default: 1,10,100.",
            "N,...",
            MATCHING,
            Integers,
            integers,
        ),
    ] = ()
    area_ranges: Annotated[
        tuple[AreaRange, ...],
        Option(
            "Area limits between small, medium and large objects, in pixels. For your own "
            "ranges, write NAME=LOW:HIGH for each, with commas between. Default: 32^2,96^2.",
            "AREAS",
            MATCHING,
            str | Sequence[float] | Mapping[str, tuple[float, float]],
            parse_area_ranges,
        ),
    ] = size_ranges(32**2, 96**2)
    classes: Annotated[
        tuple[str, ...],
        Option(
            "Score only these classes, by name or id.",
            "A,B,...",
            MATCHING,
            int | str | Sequence[int | str],
            words,
            repeatable=True,
        ),
    ] = ()
    class_agnostic: Annotated[bool, Option("Treat all classes as one.", "", MATCHING)] = False
    sigmas: Annotated[
        tuple[float, ...],
        Option(
            "OKS sigmas: one for each keypoint, one for all, or a file. Default: those in "
            "data.yaml, or COCO's 17.",
            "VALUES",
            MATCHING,
            float | Path | Sequence[float],
            parse_sigmas,
            needs=HAS_SIGMAS,
        ),
    ] = ()
    boundary_ratio: Annotated[float, replace(BOUNDARY_RATIO, needs=HAS_BOUNDARIES)] = (
        USUAL_BOUNDARY_RATIO
    )
    angle_unit: Annotated[
        AngleUnit | None,
        Option(
            "The unit of the angle, for boxes given as cx, cy, w, h, angle. Angles are clockwise "
            "on the screen, except with degrees-ccw.",
            "UNIT",
            needs=HAS_ANGLES,
            selects=True,
        ),
    ] = None
    # Set by the task.
    geometry: GeometryEntry = DEFAULT_GEOMETRY
    calibration: bool = False  # whether `ece` is among the metrics
    lacks_conf: bool = False  # the scores are no probabilities, so the default --conf means nothing

    def __post_init__(self) -> None:
        _check_thresholds("--iou", self.ap_thresholds)
        _check_thresholds("--conf-iou", [self.operating_iou])
        if not all(0 < cap < NO_CAP for cap in self.max_dets):
            raise InputError("--max-dets takes positive numbers.", fix="For example: 1,10,300.")
        for conf in self.score_thresholds:
            if not math.isfinite(conf):
                raise InputError(f"--conf is {conf}.", fix="Give a score, such as 0.25.")
        if self.conf.classes and self.class_agnostic:
            problem = "--conf names a class, and --class-agnostic has none."
            raise InputError(problem, fix="Give one value.")
        if not all(0 < sigma < LARGEST_SIGMA for sigma in self.sigmas):
            raise InputError("--sigmas takes positive numbers.", fix="COCO's are 0.025 to 0.107.")
        if self.class_agnostic and self.rules.federated:
            raise InputError("LVIS's rules go by class.", fix="Leave --class-agnostic out.")
        self._check_area_ranges()

    def _check_area_ranges(self) -> None:
        names = [area.name for area in self.area_ranges]
        taken = [ALL_AREAS.name]
        if self.rules.federated:
            taken += FREQUENCIES
        if len(names) > MOST_RANGES:
            raise InputError(f"--area-ranges takes at most {MOST_RANGES} ranges.")
        for area in self.area_ranges:
            # The name becomes the end of a metric's name, which must not clash with map_50 or
            # mar_100.
            is_valid = re.fullmatch("[a-z][a-z0-9_]*", area.name) and area.name not in taken
            if not is_valid or names.count(area.name) > 1:
                raise InputError(
                    f"--area-ranges: '{area.name}' cannot name a range.",
                    fix="Use each name once. It must be in lower case and start with a "
                    "letter, and cannot be 'all'.",
                )
            if not 0 <= area.low < area.high:
                raise InputError(
                    f"--area-ranges: {area.name} runs from {area.low:g} to {area.high:g}.",
                    fix="Give areas in square pixels, the smaller first.",
                )

    @property
    def rules(self) -> BenchmarkProtocol:
        """The protocol that applies."""
        return self.geometry.protocol or PROTOCOLS[self.protocol or "coco"]

    @property
    def score_thresholds(self) -> list[float]:
        """The overall value of --conf, and those of single classes."""
        return [self.min_score, *self.conf.classes.values()]

    @property
    def min_score(self) -> float:
        """The confidence threshold of the classes that have none of their own."""
        return USUAL_CONF if self.conf.overall is None else self.conf.overall

    @property
    def ap_thresholds(self) -> list[float]:
        """The thresholds that AP and AR are averaged over, ascending."""
        if self.iou:
            return sorted(set(self.iou))
        return [self.rules.iou] if self.rules.iou else list(COCO_THRESHOLDS)

    def ap_threshold_position(self, iou: float) -> int | None:
        """Where this IoU is among `ap_thresholds`, up to rounding. None if it is not there."""
        for position, threshold in enumerate(self.ap_thresholds):
            if abs(threshold - iou) < ROUNDING:
                return position
        return None

    @property
    def operating_iou(self) -> float:
        """The threshold for precision and recall. A protocol that has only one uses it here too."""
        if self.conf_iou is not None:
            return self.conf_iou
        return self.iou[0] if self.rules.iou and len(self.iou) == 1 else USUAL_CONF_IOU

    @property
    def iou_thresholds(self) -> list[float]:
        """Every threshold that is matched at, ascending. Bit n of a match stands for the nth."""
        return sorted({*self.ap_thresholds, self.operating_iou})

    @property
    def caps(self) -> list[int]:
        """The values of --max-dets, ascending. There are none under a protocol without a cap."""
        return sorted(set(self.max_dets or self.rules.max_dets))

    @property
    def cap(self) -> int:
        """The largest cap, which is the one that AP uses."""
        return max(self.caps, default=NO_CAP)

    @property
    def ranges(self) -> tuple[AreaRange, ...]:
        """The range of all sizes, and then those of --area-ranges."""
        return (ALL_AREAS, *self.area_ranges)


def _check_thresholds(flag: str, values: list[float]) -> None:
    if len(values) > MOST_THRESHOLDS or not all(0 < value <= 1 for value in values):
        raise InputError(
            f"{flag} is {', '.join(f'{value:g}' for value in values)}.",
            fix=f"Thresholds lie above 0 and up to 1; give at most {MOST_THRESHOLDS}.",
        )


def _format_option(side: str) -> Option:
    text = f"The format of the {side}, if evalkit does not recognise it."
    return Option(text, "NAME", choices=(*FORMATS,), files_only=True, selects=True)


def _fields_option(help: str) -> Option:
    accepts = str | Sequence[str] | Mapping[str, str]
    return Option(
        help, "FIELDS", accepts=accepts, parse=parse_fields, files_only=True, selects=True
    )


class DetectionOptions(Struct, frozen=True, kw_only=True):
    """All the options of the task. Those that are declared here say how to read its input."""

    matching: MatchingOptions = MatchingOptions()
    conventions: BoxConventions = BoxConventions()
    names: Annotated[GivenNames | None, NAMES] = None
    pred_names: Annotated[GivenNames | None, PRED_NAMES] = None
    class_map: Annotated[ClassMaps, CLASS_MAP] = ClassMaps()
    only_images: Annotated[Source | None, ONLY_IMAGES] = None
    skip_images: Annotated[Source | None, SKIP_IMAGES] = None
    truth_box_format: Annotated[
        BoxFormat | None, Option("How the true boxes are written.", "FORM", needs=HAS_BOXES)
    ] = None
    truth_format: Annotated[str | None, _format_option("ground truth")] = None
    pred_format: Annotated[str | None, _format_option("predictions")] = None
    fields: Annotated[
        FieldList | None,
        _fields_option(
            "How the predictions are laid out. List the columns of a line in order, as "
            "x,y,w,h,score,class,_; or pair fields with a table's columns or with paths in JSON, "
            f"as xmin=topleft.x,class=label. The fields are {' '.join(FIELDS)}."
        ),
    ] = None
    truth_fields: Annotated[FieldList | None, _fields_option("As --fields, for the truth.")] = None
    split: Annotated[
        str | None, Option("The split of a data.yaml. Default: val.", "NAME", files_only=True)
    ] = None
    images: Annotated[
        str | None,
        replace(
            IMAGES,
            help=f"{IMAGES.help} Image sizes that the ground truth lacks are read from it too.",
        ),
    ] = None
    image_ids: Annotated[
        Literal["ids", "names"] | None,
        Option(
            "Whether the predictions' image ids are the truth's ids or its file names, where they "
            "could be both.",
            "KIND",
            files_only=True,
        ),
    ] = None
    skip_unknown_images: Annotated[bool, SKIP_UNKNOWN_IMAGES] = False
    one_box_format: bool = False  # `box_format` was taken for the ground truth's too
    keeps_faults: bool = False  # `data` reports negative boxes and unreadable pictures itself

    def with_declared_formats(self) -> Self:
        """The options with the format "fields" for each side whose fields are named."""
        formats = {}
        for name, fields in (("truth_format", self.truth_fields), ("pred_format", self.fields)):
            if fields is None:
                continue
            if getattr(self, name) not in (None, "fields"):
                flag = "--" + name.replace("_", "-")
                raise InputError(f"{flag} does not apply to named fields.", fix="Leave it out.")
            formats[name] = "fields"
        return replace(self, **formats)

    def with_one_box_format(self) -> Self:
        """The options with `box_format` for the truth too, unless that has its own.

        An accumulator reads both sides in this way.
        """
        if self.truth_box_format is not None:
            return self
        return replace(self, truth_box_format=self.conventions.box_format, one_box_format=True)
