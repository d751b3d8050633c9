"""A classifier's predictions and labels, before and after they are lined up."""

import shlex
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from evalkit.errors import InputError
from evalkit.warning_codes import ReportWarning


class AlignedExamples(Struct, frozen=True):
    predictions: Any  # a `Matrix`
    labels: np.ndarray
    predictions_file: str = "predictions"
    labels_file: str = "labels"
    names: dict[int, str] = {}  # by class index
    warnings: list[ReportWarning] = []
    notes: list[str] = []  # how they were read
    ids: list[str] | None = None
    index: list[str] | None = None  # pandas' own
    # Whether the user numbered the classes. If not, their order is the alphabet's or the columns'.
    has_given_order: bool = True
    is_joined_by_name: bool = False  # both sides name their classes
    id_key: str = ""  # the column that the ids are from
    # For --class-map and --pred-names:
    pred_names: dict[int, str] = {}  # the predictions' own classes, if they are not `names`
    numbers: list[int] = []  # what the files call each class, if its index is not that number


class ExampleValues(Struct):
    """Predictions or labels, before the two are lined up."""

    path: str
    values: Any  # a `Matrix` of numbers; or, for class names, text of shape (n,)
    ids: list[str] | None = None
    index: list[str] | None = None  # pandas' own
    columns: list[str] | None = None  # the columns' names, if they could be class names
    names: np.ndarray | None = None  # the same predictions as class names, if the file has both
    source: str = ""  # the columns that were chosen
    lists_names: bool = False  # each row listed its classes, so one never listed is all zeros
    is_by_score: bool = False  # each row listed its classes by score, so they have no numbers
    # How several columns came to be taken for scores, if no option named them.
    found_by: Literal["prefix", "leftover"] | None = None
    id_key: str = ""  # the column that the ids are from
    is_folder: bool = False  # the classes are folders, and the rows their files

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind == "U"

    @property
    def columns_name_classes(self) -> bool:
        """Whether there is a column for each class, under a name that is no number."""
        names = self.columns if self.values.ndim == 2 else None
        return not all(name.removeprefix("-").isdecimal() for name in names or ())


def by_name_and_number(path: str, names: list[str]) -> InputError:
    listed = shlex.quote(",".join(names)) if len(names) <= 20 else "FILE"
    return InputError(
        "it gives classes by name, and the other file gives them by number.",
        file=path,
        fix=f"List the names in the order of the numbers; if alphabetical: --names {listed}",
    )
