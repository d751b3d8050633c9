"""A classifier's predictions and truth, before and after they are lined up."""

import shlex
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct

from evalkit.errors import InputError
from evalkit.io.tables.names_by_row import NamesByRow
from evalkit.warning_codes import ReportWarning

MOST_SPELLED_OUT = 20  # class names in a suggested --names


class ExampleValues(Struct):
    """One side, the predictions or the truth. The steps that line the two up change it in place."""

    path: str
    values: Any  # a `Matrix` of numbers; or, for class names, text of shape (n,)
    ids: Sequence[str] | None = None
    index: Sequence[str] | None = None  # the row index that pandas saved
    has_named_index: bool = False  # if so, it holds ids even where they count from 0
    columns: list[str] | None = None  # the columns' names, if they could be class names
    as_names: np.ndarray | None = None  # the same predictions as class names, if the file has both
    read_from: str = ""  # the chosen columns, as messages list them
    lists_names: bool = False  # each row listed its classes, so one never listed is all zeros
    is_by_score: bool = False  # each row listed its classes by score, so they have no numbers
    # Why several columns were taken for scores, if no option named them: they are named like
    # scores, or they were left over when all others had a role.
    found_by: Literal["prefix", "leftover"] | None = None
    id_key: str = ""  # the column that the ids are from
    is_folder: bool = False  # the classes are folders, and the rows their files
    known_names: NamesByRow | None = None  # what `names` gave last

    def names(self) -> NamesByRow:
        """The distinct values, where there is one for each row."""
        if self.known_names is None or self.known_names.values is not self.values:
            self.known_names = NamesByRow.of(self.values)
        return self.known_names

    def set_names(self, names: NamesByRow) -> None:
        """Make these the values."""
        self.values = names.values
        self.known_names = names

    def reorder(self, rows: np.ndarray) -> None:
        """Put all the values in this order."""
        if self.is_text and self.values.ndim == 1:
            names = self.names()
            self.set_names(NamesByRow.from_codes(names.names, names.codes.take(rows)))
        else:
            self.values = self.values[rows]

    @property
    def is_text(self) -> bool:
        """Whether the values are class names."""
        return self.values.dtype.kind == "U"

    @property
    def class_columns(self) -> list[str]:
        """The columns' names if there is a column for each class; otherwise an empty list."""
        if self.values.ndim == 2 and self.columns:
            return self.columns
        return []

    @property
    def columns_name_classes(self) -> bool:
        """Whether there is a column for each class, and some name among them is no number."""
        return not all(map(is_integer, self.class_columns))


class StoredSide(NamedTuple):
    """A side whose values are still as the file holds them, such as a list of batches."""

    side: ExampleValues
    stored: Any

    @classmethod
    def of(cls, side: ExampleValues) -> "StoredSide":
        """Wrap a side whose values are an array already."""
        return cls(side, side.values)


class AlignedExamples(Struct, frozen=True):
    """Both sides, with their rows in one order and their classes as indices."""

    preds: Any  # a `Matrix`
    truth: np.ndarray
    preds_file: str = "predictions"
    truth_file: str = "labels"
    names: dict[int, str] = {}  # by class index
    warnings: list[ReportWarning] = []
    notes: list[str] = []  # how they were read
    ids: Sequence[str] | None = None
    index: Sequence[str] | None = None  # the row index that pandas saved
    # Whether the user numbered the classes. If not, their order is the alphabet's or the columns'.
    has_given_order: bool = True
    is_joined_by_name: bool = False  # both sides name their classes
    id_key: str = ""  # the column that the ids are from
    # For --class-map and --pred-names:
    pred_names: dict[int, str] = {}  # the model's classes, if they are not `names`
    numbers: list[int] = []  # what the files call each class, if its index is not that number


def is_integer(name: str) -> bool:
    """Whether a class's name is a whole number, such as 3 or -1."""
    return name.removeprefix("-").isdecimal()


def as_name(value: object) -> str:
    """Return a class or an id as text. The float 3.0 is the same as the integer 3."""
    return str(value).removesuffix(".0")


def index_names(count: int) -> list[str]:
    """Return '0', '1' and so on: what rows and columns are called if they are only counted."""
    return list(map(str, range(count)))


def are_index_names(names: Sequence[str]) -> bool:
    """Whether the names are the numbers from 0, in any order."""
    return sorted(names) == sorted(index_names(len(names)))


def are_ranked_labels(labels: object, scores: object) -> bool:
    """Whether they are two parallel lists: of distinct class names, and of their falling scores."""
    if not isinstance(labels, list) or not isinstance(scores, list):
        return False
    are_names = all(isinstance(label, str) for label in labels)
    if not are_names or not all(isinstance(score, int | float) for score in scores):
        return False
    are_parallel = 1 < len(set(labels)) == len(labels) == len(scores)
    return are_parallel and scores == sorted(scores, reverse=True)


def no_id_key_error(id_key: str) -> InputError:
    """Return the error for a file that lacks the column that --id-key names."""
    return InputError(f"--id-key: both files need a column '{id_key}'.", fix="Leave it out.")


def by_name_and_number(path: str, names: list[str]) -> InputError:
    """Return the error for a file that names its classes, beside one that numbers them."""
    listed = shlex.quote(",".join(names)) if len(names) <= MOST_SPELLED_OUT else "FILE"
    return InputError(
        "it gives classes by name, and the other file gives them by number.",
        file=path,
        fix=f"List the names in the order of the numbers; if alphabetical: --names {listed}",
    )
