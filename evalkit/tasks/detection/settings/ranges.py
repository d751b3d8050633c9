"""IoU thresholds, size ranges and sigmas, and the ways in which users write them."""

import os
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from evalkit.errors import InputError
from evalkit.io.source import Source
from evalkit.options.values import as_list, comma_separated, number

MOST_THRESHOLDS = 50  # each takes one bit of an integer
LARGEST_AREA = 1e10  # COCO's own upper bound


class AreaRange(Struct, frozen=True):
    """Both ends belong to the range, as in pycocotools."""

    name: str
    low: float
    high: float


ALL_AREAS = AreaRange("all", 0, LARGEST_AREA)


def threshold_range(first: float, last: float, step: float = 0.05) -> tuple[float, ...]:
    """Exactly the floats of numpy.linspace, which COCO uses: its 0.9 is 0.8999999999999999."""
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


def parse_thresholds(value: Any, flag: str) -> tuple[float, ...]:
    if isinstance(value, str) and value.count(":") in (1, 2):
        ends = [number(part, flag) for part in value.split(":")]
        if len(ends) == 3 and ends[1] < ends[0] < ends[2]:  # the papers' FIRST:STEP:LAST
            ends[1], ends[2] = ends[2], ends[1]
        return threshold_range(*ends)
    return tuple(number(part, flag) for part in comma_separated(value))


def parse_sigmas(value: Any, flag: str) -> tuple[float, ...]:
    """Numbers, or a file of them: a JSON list, or separated by commas, spaces or lines."""
    if isinstance(value, str):
        is_path = os.path.isfile(value) or re.search(r"/|\.[a-z]{2,4}$", value)
        text = Source(value).text() if is_path else value
        value = re.findall(r"[^\s,\[\]]+", text)
    if not (parts := as_list(value)):
        raise InputError(f"{flag} is empty.", fix="COCO's are 0.025 to 0.107.")
    return tuple(number(part, flag) for part in parts)


def _area(value: Any, flag: str) -> float:
    text = str(value).strip()
    side = number(text.removesuffix("^2"), flag)
    return min(side * side if text.endswith("^2") else side, LARGEST_AREA)


def parse_area_ranges(value: Any, flag: str) -> tuple[AreaRange, ...]:
    if isinstance(value, Mapping):
        value = [f"{name}={':'.join(map(str, span))}" for name, span in value.items()]
    parts = list(map(str, comma_separated(value)))
    if len(parts) == 2 and "=" not in "".join(parts):
        return size_ranges(*(_area(part, flag) for part in parts))
    ranges = []
    for part in parts:
        name, _, span = part.partition("=")
        if span.count(":") != 1:
            fix = "Give two areas, as 32^2,96^2, or named ranges, as tiny=0:16^2,rest=16^2:inf."
            raise InputError(f"--area-ranges: cannot read '{part}'.", fix=fix)
        ranges.append(AreaRange(name.strip(), *(_area(end, flag) for end in span.split(":"))))
    return tuple(ranges)
