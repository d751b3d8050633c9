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
SMALLEST_STEP = 1e-6
ROUNDING = 1e-9
LARGEST_AREA = 1e10  # COCO's own upper bound


class AreaRange(Struct, frozen=True):
    """A range of object sizes, in square pixels. Both ends belong to it, as in pycocotools."""

    name: str
    low: float
    high: float


ALL_AREAS = AreaRange("all", 0, LARGEST_AREA)


def threshold_range(first: float, last: float, step: float = 0.05) -> tuple[float, ...]:
    """Exactly the floats of numpy.linspace, which COCO uses: its 0.9 is 0.8999999999999999."""
    span = last - first
    if step > SMALLEST_STEP and 0 <= span <= 1:
        steps = round(span / step)
        if steps < MOST_THRESHOLDS and abs(first + steps * step - last) <= ROUNDING:
            return (*(n * (span / steps) + first for n in range(steps)), last)
    raise InputError(
        f"--iou: steps of {step:g} do not lead from {first:g} to {last:g} "
        f"in at most {MOST_THRESHOLDS} thresholds.",
        fix="Write a range as FIRST:LAST or FIRST:LAST:STEP, such as 0.5:0.95:0.05.",
    )


def size_ranges(small: float, large: float) -> tuple[AreaRange, ...]:
    """COCO's three ranges, with these areas between them."""
    return (
        AreaRange("small", 0, small),
        AreaRange("medium", small, large),
        AreaRange("large", large, LARGEST_AREA),
    )


def parse_thresholds(value: Any, flag: str) -> tuple[float, ...]:
    """A list of numbers, or a range such as 0.5:0.95 or 0.5:0.95:0.05."""
    if not isinstance(value, str) or value.count(":") not in (1, 2):
        return tuple(number(part, flag) for part in comma_separated(value))
    parts = [number(part, flag) for part in value.split(":")]
    if len(parts) == 3 and parts[1] < parts[0] < parts[2]:  # as papers write it
        first, step, last = parts
        return threshold_range(first, last, step)
    return threshold_range(*parts)


def parse_sigmas(value: Any, flag: str) -> tuple[float, ...]:
    """Numbers, or a file of them: a JSON list, or separated by commas, spaces or lines."""
    if isinstance(value, str):
        is_path = os.path.isfile(value) or re.search(r"/|\.[a-z]{2,4}$", value)
        text = Source(value).text() if is_path else value
        value = re.findall(r"[^\s,\[\]]+", text)
    parts = as_list(value)
    if not parts:
        raise InputError(f"{flag} is empty.", fix="COCO's are 0.025 to 0.107.")
    return tuple(number(part, flag) for part in parts)


def parse_area_ranges(value: Any, flag: str) -> tuple[AreaRange, ...]:
    """The two areas between COCO's ranges, or NAME=LOW:HIGH for each range."""
    if isinstance(value, Mapping):
        value = [f"{name}={':'.join(map(str, span))}" for name, span in value.items()]
    parts = list(map(str, comma_separated(value)))
    if len(parts) == 2 and "=" not in "".join(parts):
        return size_ranges(_parse_area(parts[0], flag), _parse_area(parts[1], flag))
    ranges = []
    for part in parts:
        name, _, span = part.partition("=")
        if span.count(":") != 1:
            fix = "Give two areas, as 32^2,96^2, or named ranges, as tiny=0:16^2,rest=16^2:inf."
            raise InputError(f"--area-ranges: cannot read '{part}'.", fix=fix)
        low, high = span.split(":")
        ranges.append(AreaRange(name.strip(), _parse_area(low, flag), _parse_area(high, flag)))
    return tuple(ranges)


def _parse_area(text: str, flag: str) -> float:
    """A number, or the square of one, as 32^2."""
    text = text.strip()
    value = number(text.removesuffix("^2"), flag)
    area = value * value if text.endswith("^2") else value
    return min(area, LARGEST_AREA)
