"""A classifier's outputs and the true labels, as they were read."""

import numpy as np
from msgspec import Struct

from evalkit.warning_codes import ReportWarning


class AlignedExamples(Struct, frozen=True):
    predictions: np.ndarray
    labels: np.ndarray
    predictions_file: str = "predictions"
    labels_file: str = "labels"
    names: dict[int, str] = {}  # by class index
    warnings: list[ReportWarning] = []
    notes: list[str] = []  # how they were read
    ids: list[str] | None = None
    index: list[str] | None = None  # pandas' own
