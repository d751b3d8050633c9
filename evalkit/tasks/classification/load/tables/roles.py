"""A table's columns while their roles are handed out: first ids, then truth, then predictions."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow.compute as pc

from evalkit.errors import InputError, NoExamplesError, nearest, short_list, short_repr
from evalkit.io.samples.ids import SampleIds
from evalkit.io.tables.table import DataTable
from evalkit.tasks.classification.load.tables.cells import (
    read_values,
    with_lists,
    with_zero_shot_scores,
)
from evalkit.tasks.classification.load.tables.headings import (
    DECISION,
    DECISION_NAMES,
    MODEL_DECISION,
    SCORE_NAMES,
    TIMM_KEYS,
    TRUE_NAMES,
    role_key,
)
from evalkit.tasks.classification.load.values import ExampleValues, as_name


class ColumnRoles:
    """A table, and which of its columns have a role so far. Columns are given by position."""

    def __init__(self, table: DataTable, multilabel: bool) -> None:
        if not table.columns or not table.columns[0]:
            raise NoExamplesError.of(table.path)
        repeated = [name for name, count in Counter(table.names).items() if name and count > 1]
        if repeated:
            problem = f"two columns are called {short_repr(repeated[0])}."
            raise InputError(problem, file=table.path, fix="Rename one.")
        table.columns = list(map(with_lists, table.columns))
        table = with_zero_shot_scores(table)

        self.table = table
        self.multilabel = multilabel
        self.names = table.names or [f"#{n + 1}" for n in range(len(table.columns))]
        self.keys = list(map(role_key, self.names))
        self.free = list(range(len(self.names)))  # the columns that have no role yet
        self.index: Sequence[str] | None = None  # the row index that pandas saved
        self.has_named_index = False
        self.ids: Sequence[str] | None = None
        self.id_key = ""  # the key of the ids' column, if it is a usual one or --id-key
        self.truth_keys: list[str] = []  # the keys of the truth's columns

    def take(self, columns: list[int]) -> None:
        """Mark the columns as having a role. A copy that was made earlier is not affected."""
        self.free = [n for n in self.free if n not in columns]

    def among(self, keys: Collection[str]) -> list[int]:
        """Return the free columns that have one of these keys."""
        return [n for n in self.free if self.keys[n] in keys]

    def named_by(self, option_value: str) -> list[int]:
        """Return the columns that an option names, as NAME or as A,B,..."""
        is_one_name = role_key(option_value) in self.keys
        wanted = [option_value] if is_one_name else option_value.split(",")
        for name in wanted:
            if role_key(name) not in self.keys:
                problem = f"it has no column '{name}'."
                raise InputError(problem, file=self.table.path, fix=nearest(name, self.names))
        return [self.keys.index(role_key(name)) for name in wanted]

    def named_as_truth(self) -> list[int]:
        """Return the free columns that have a usual name for the truth."""
        columns = self.among(TRUE_NAMES)
        # Between its neighbours in the alphabet, 'y' is a class like them.
        if "x" in self.keys and ("w" in self.keys or "z" in self.keys):
            return [n for n in columns if self.keys[n] != "y"]
        return columns

    def named_as_decisions(self) -> list[int]:
        """Return the free columns of predicted classes.

        They have a usual name; or else one such as svm_pred or predicted_churn, and no fractions.
        """
        keys = {n: self.keys[n] for n in self.free if self.keys[n] not in SCORE_NAMES}
        usual = [n for n, key in keys.items() if key in DECISION_NAMES or DECISION.fullmatch(key)]
        if usual:
            return usual
        named = [n for n, key in keys.items() if MODEL_DECISION.fullmatch(key)]
        return [n for n in named if not self.table.columns[n].has_fractions()]

    def is_from_timm(self) -> bool:
        """Whether timm wrote the table. Its 'index' is the predicted class, not a row number."""
        keys = set(self.keys)
        if "index" not in keys or not keys <= TIMM_KEYS or not keys & {"filename", "id"}:
            return False
        if "filename" in keys and keys & {"prob", "logit"}:
            return True
        index = self.table.columns[self.keys.index("index")].cells
        return len(set(map(str, index))) < len(index)

    def is_numeric(self, column: int) -> bool:
        """Whether the column holds numbers or lists, rather than text."""
        return self.table.columns[column].is_numeric

    def texts(self, column: int) -> SampleIds:
        """Return the column's cells as text."""
        cells = self.table.columns[column]
        texts = cells.texts()
        if texts is None or pc.any(pc.ends_with(texts, ".0")).as_py():
            return SampleIds.of(list(map(as_name, cells.cells)))
        return SampleIds(texts)

    def read(self, columns: list[int], *, is_truth: bool = False) -> ExampleValues:
        """Read these columns as one side."""
        chosen = {self.names[n] or f"#{n + 1}": self.table.columns[n] for n in columns}
        side = ExampleValues(
            self.table.path,
            np.zeros(0),
            ids=self.ids,
            index=self.index,
            has_named_index=self.has_named_index,
            read_from=short_list(list(chosen), 3) if len(self.names) > 1 else "",
            id_key=self.id_key,
        )
        return read_values(self.table, side, chosen, is_truth=is_truth, multilabel=self.multilabel)

    def unclear_error(self, role: str, option: str) -> InputError:
        """Return the error that asks the user to name the columns of a role with an option."""
        listed = short_list([self.names[n] for n in self.free], 10)
        return InputError(
            f"it is not clear which of its columns ({listed}) hold the {role}.",
            file=self.table.path,
            fix=f"Name one with {option} NAME, or one for each class with {option} A,B,...",
        )
