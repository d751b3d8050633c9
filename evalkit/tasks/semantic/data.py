"""Pairs of label maps, which are loaded one at a time."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from evalkit.warning_codes import ReportWarning


class LabelMap(Struct, frozen=True):
    values: np.ndarray  # (height, width) whole numbers; or (classes, height, width) scores
    file: str
    record: str = ""


class LabelMaps(Struct, frozen=True):
    images: list[str]
    load: Callable[[int], tuple[LabelMap, LabelMap]]  # truth and prediction; safe from threads
    notes: list[str] = []  # how the input was read
    names: dict[int, str] = {}
    channels: int | None = None  # the number of classes, where scores fix it
    named: bool = True  # false if `images` are only their positions
    warnings: list[ReportWarning] = []
