"""The settings of an instance evaluation, checked before any file is read."""

import math
import re
from typing import Any

from msgspec import Struct

from evalkit.errors import InputError
from evalkit.io.classes import FREQUENCIES
from evalkit.tasks.detection.protocols import KEYPOINTS, PROTOCOLS, BenchmarkProtocol

MOST_THRESHOLDS = 50  # each takes one bit of an integer
MOST_RANGES = 16
NO_CAP = 1 << 31
LARGEST_AREA = 1e10  # COCO's own upper bound


class AreaRange(Struct, frozen=True):
    """Both ends belong to the range, as in pycocotools."""

    name: str
    low: float
    high: float


ALL_AREAS = AreaRange("all", 0, LARGEST_AREA)


def threshold_range(first: float, last: float, step: float = 0.05) -> tuple[float, ...]:
    """The very floats of numpy.linspace, which COCO uses: its 0.9 is 0.8999999999999999."""
    steps = round((last - first) / step) if step > 1e-6 and 0 <= last - first <= 1 else -1
    if not 0 <= steps < MOST_THRESHOLDS or abs(first + steps * step - last) > 1e-9:
        raise InputError(
            f"--iou: steps of {step:g} do not lead from {first:g} to {last:g} "
            f"in at most {MOST_THRESHOLDS} thresholds.",
            fix="Write a range as FIRST:LAST or FIRST:LAST:STEP, such as 0.5:0.95:0.05.",
        )
    return (*(n * ((last - first) / steps) + first for n in range(steps)), last)


def size_ranges(small: float, large: float) -> tuple[AreaRange, ...]:
    return (
        AreaRange("small", 0, small),
        AreaRange("medium", small, large),
        AreaRange("large", large, LARGEST_AREA),
    )


class MatchingOptions(Struct, frozen=True, kw_only=True):
    protocol: str = "coco"
    sigmas: tuple[float, ...] | None = None  # for keypoints
    iou: tuple[float, ...] = threshold_range(0.5, 0.95)
    max_dets: tuple[int, ...] = (1, 10, 100)  # none: no cap
    area_ranges: tuple[AreaRange, ...] = size_ranges(32**2, 96**2)
    conf: float = 0.25
    class_conf: dict[str, float] = {}
    conf_iou: float = 0.5
    classes: tuple[str, ...] = ()
    class_agnostic: bool = False
    calibration: bool = False  # whether `ece` is among the metrics

    def __post_init__(self) -> None:
        for option, values in (("--iou", self.iou), ("--conf-iou", (self.conf_iou,))):
            if not 0 < len(values) <= MOST_THRESHOLDS or not all(0 < v <= 1 for v in values):
                raise InputError(
                    f"{option} is {', '.join(f'{value:g}' for value in values)}.",
                    fix=f"Thresholds lie above 0 and up to 1; give at most {MOST_THRESHOLDS}.",
                )
        if not all(0 < cap < NO_CAP for cap in self.max_dets):
            raise InputError("--max-dets takes positive numbers.", fix="For example: 1,10,300.")
        for conf in (self.conf, *self.class_conf.values()):
            if not math.isfinite(conf):
                raise InputError(f"--conf is {conf}.", fix="Give a score, such as 0.25.")
        if self.class_conf and self.class_agnostic:
            raise InputError(
                "--conf names a class, and --class-agnostic has none.", fix="Give one value."
            )
        if self.sigmas is not None and not (self.sigmas and all(0 < s < 1e3 for s in self.sigmas)):
            raise InputError("--sigmas takes positive numbers.", fix="COCO's are 0.025 to 0.107.")
        if self.sigmas and self.protocol != "coco":
            raise InputError("keypoints have only COCO's protocol.", fix="Leave --protocol out.")
        if self.class_agnostic and self.rules.federated:
            raise InputError("LVIS's rules go by class.", fix="Leave --class-agnostic out.")
        self._check_area_ranges()

    def _check_area_ranges(self) -> None:
        names = [area.name for area in self.area_ranges]
        taken = [ALL_AREAS.name, *(FREQUENCIES if self.rules.federated else ())]
        if len(names) > MOST_RANGES:
            raise InputError(f"--area-ranges takes at most {MOST_RANGES} ranges.")
        for area in self.area_ranges:
            # The name ends a metric's, so it must not pass for map_50 or mar_100.
            valid = re.fullmatch("[a-z][a-z0-9_]*", area.name) and area.name not in taken
            if not valid or names.count(area.name) > 1:
                raise InputError(
                    f"--area-ranges: '{area.name}' cannot name a range.",
                    fix="Use each name once, in lower case, from a letter on; 'all' is taken.",
                )
            if not 0 <= area.low < area.high:
                raise InputError(
                    f"--area-ranges: {area.name} runs from {area.low:g} to {area.high:g}.",
                    fix="Give areas in square pixels, the smaller first.",
                )

    @classmethod
    def of(cls, protocol: str = "coco", **chosen: Any) -> "MatchingOptions":
        """With the protocol's defaults."""
        rules = KEYPOINTS if chosen.get("sigmas") else PROTOCOLS[protocol]
        defaults: dict[str, Any] = {"max_dets": rules.max_dets, "iou": rules.iou or cls().iou}
        if rules.iou and len(chosen.get("iou", ())) == 1:  # its one threshold is the whole report's
            defaults["conf_iou"] = chosen["iou"][0]
        return cls(protocol=protocol, **defaults | chosen)

    @property
    def rules(self) -> BenchmarkProtocol:
        return KEYPOINTS if self.sigmas else PROTOCOLS[self.protocol]

    @property
    def measure(self) -> str:
        return "OKS" if self.sigmas else "IoU"

    @property
    def cap(self) -> int:
        return max(self.max_dets, default=NO_CAP)

    @property
    def ranges(self) -> tuple[AreaRange, ...]:
        return (ALL_AREAS, *self.area_ranges)

    @property
    def thresholds(self) -> list[float]:
        return sorted(set(self.iou))

    @property
    def lanes(self) -> list[float]:
        """Every threshold that is matched at, ascending. Bit n of a match stands for the nth."""
        return sorted({*self.iou, self.conf_iou})

    @property
    def caps(self) -> list[int]:
        return sorted(set(self.max_dets))
