"""Which columns of a table hold the ids, the labels and the predictions."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
from msgspec.structs import replace

from evalkit.errors import InputError, NoExamplesError, nearest, short_list, short_repr
from evalkit.io.keys import ID_KEYS, INDEX_KEYS, column_key
from evalkit.io.tables.table import DataTable
from evalkit.tasks.classification.load.tables.cells import read_values, top_ranked, with_lists
from evalkit.tasks.classification.load.tables.names import (
    CLASS_NAMES,
    DECISION,
    GUESS_NAMES,
    HEADINGS,
    MODEL_DECISION,
    SCORE_NAMES,
    SCORE_PREFIX,
    SCORE_SUFFIX,
    TIMM_KEYS,
    TRUE_NAMES,
    TRUE_PREFIX,
    role_key,
)
from evalkit.tasks.classification.load.tables.score_columns import explain_decisions
from evalkit.tasks.classification.load.values import ExampleValues

LEAST_ROWS = 5  # with fewer, labels could be distinct too


class ColumnRoles:
    def __init__(self, table: DataTable, id_key: str | None, multilabel: bool) -> None:
        if not table.columns or not table.columns[0]:
            raise NoExamplesError.of(table.path)
        self.table, self.multilabel = table, multilabel
        self.names = table.names or [f"#{n + 1}" for n in range(len(table.columns))]
        self.keys = list(map(role_key, self.names))
        self.free, self.labelled = list(range(len(self.names))), list[str]()
        # Between its neighbours in the alphabet, 'y' is a class like them.
        is_alphabet = "x" in self.keys and not {"w", "z"}.isdisjoint(self.keys)
        self._true_names = tuple(n for n in TRUE_NAMES if not (is_alphabet and n == "y"))
        if repeated := [name for name, count in Counter(self.names).items() if name and count > 1]:
            raise InputError(
                f"two columns are called {short_repr(repeated[0])}.",
                file=table.path,
                fix="Rename one.",
            )
        table.columns = list(map(with_lists, table.columns))
        index = self._among(INDEX_KEYS if self._is_timms() else (*INDEX_KEYS, "index"))
        self.index = self._take_ids(index if len(self.free) > len(index) else [])
        ids = sorted(self._among(ID_KEYS), key=lambda n: ID_KEYS.index(self.keys[n]))
        ids = [
            n
            for n in ids
            if self.keys[n] == "id" or not self._is_numeric(n) or self._is_distinct(n)
        ]
        ids = self._among((column_key(id_key),)) if id_key else ids
        self.ids = self._take_ids(ids or self._unlisted_ids())
        self.id_key = self.keys[ids[0]] if ids else ""
        self.has_id_key = bool(id_key and ids)

    def share_ids(self, other: "ColumnRoles", typed: Collection[str]) -> None:
        """Two tables' ids can have any names: they are columns with the same distinct values."""
        if (self.ids and other.ids) or min(
            len(side.free) + bool(side.ids) for side in (self, other)
        ) < 2:
            return
        ours, theirs = self._possible_ids(typed), other._possible_ids(typed)
        for values in sorted(ours.keys() & theirs.keys(), key=lambda values: ours[values] or 0)[:1]:
            for side, column in ((self, ours[values]), (other, theirs[values])):
                side.ids = side.ids if column is None else side._take_ids([column])

    def _possible_ids(self, typed: Collection[str]) -> dict[frozenset[str], int | None]:
        """The columns without another role, by their values. None stands for the known ids."""
        if self.ids:
            return {frozenset(self.ids): None}
        unnamed = (n for n in self.free if self.keys[n] not in (*HEADINGS, *typed))
        return {
            frozenset(self._as_ids(n)): n
            for n in unnamed
            if self._is_distinct(n) and len(self.table.columns[n]) > LEAST_ROWS
        }

    def holds_both(self) -> bool:
        if self._is_timms():  # its label is the predicted one
            return False
        scored = any(SCORE_PREFIX.fullmatch(name) for name in self.names)
        return bool(
            self._among(self._true_names) and (scored or self._among(GUESS_NAMES + SCORE_NAMES))
        )

    def holds_predictions(self) -> bool:
        """Whether a column is named like a prediction.

        Score and confidence do not count, since an annotator could have given them.
        """
        names = (*GUESS_NAMES, *(name for name in SCORE_NAMES if re.search("prob|logit", name)))
        return any(
            self.keys[n] in names
            or DECISION.fullmatch(self.keys[n])
            or SCORE_PREFIX.fullmatch(self.names[n])
            for n in self.free
        )

    def _among(self, keys: tuple[str, ...]) -> list[int]:
        return [n for n in self.free if self.keys[n] in keys]

    def _is_distinct(self, column: int) -> bool:
        """Whether it could name rows: no value twice, and no fraction."""
        own = self.table.columns[column]
        if own.is_nested or (
            own.is_numeric and (own.has_fractions() or (own.numbers()[0] < 0).any())
        ):
            return False
        return len(set(map(str, own.cells))) == len(own)

    def _unlisted_ids(self) -> list[int]:
        """A first column of distinct text, or a distinct one with a name such as ImageId or idx."""
        candidates = [
            n
            for n in self.free
            if self.keys[n] not in HEADINGS
            and not DECISION.fullmatch(self.keys[n])
            and not MODEL_DECISION.fullmatch(self.keys[n])
            and (
                re.search("(id|idx)$", self.keys[n])
                or (n == self.free[0] and not self._is_numeric(n))
            )
        ]
        return [n for n in candidates if self._is_distinct(n)][:1] if len(self.free) > 1 else []

    def _as_ids(self, column: int) -> list[str]:
        return [str(value).removesuffix(".0") for value in self.table.columns[column].cells]

    def _take_ids(self, columns: list[int]) -> list[str] | None:
        self.free = [n for n in self.free if n not in columns]
        return self._as_ids(columns[0]) if columns else None

    def _named(self, key: str) -> list[int]:
        wanted = [key] if role_key(key) in self.keys else key.split(",")
        for name in wanted:
            if role_key(name) not in self.keys:
                raise InputError(
                    f"it has no column '{name}'.",
                    file=self.table.path,
                    fix=nearest(name, self.names),
                )
        return [self.keys.index(role_key(name)) for name in wanted]

    def _unclear(self, role: str, option: str) -> InputError:
        problem = (
            "it is not clear which of its columns "
            f"({short_list([self.names[n] for n in self.free], 10)}) hold the {role}."
        )
        return InputError(
            problem,
            file=self.table.path,
            fix=f"Name one with {option} NAME, or one for each class with {option} A,B,...",
        )

    def _is_numeric(self, column: int) -> bool:
        return self.table.columns[column].is_numeric

    def labels(self, key: str | None, classes: list[str] | None, both: bool) -> ExampleValues:
        """`classes` are the predictions' columns, which pick theirs from a wider truth."""
        chosen = (
            self._named(key) if key else self._among(self._true_names) or self._among(CLASS_NAMES)
        )
        if not key and (
            len(chosen) > 1 or (both and chosen and self._has_likelier_labels(chosen[0]))
        ):
            raise self._unclear("labels", "--label-key")
        if not chosen and both:
            chosen = [
                n for n in self.free if TRUE_PREFIX.match(self.keys[n])
            ] or self._predicted_columns()
        elif not chosen:
            matching = self._among(tuple(column_key(name) for name in classes or ()))
            chosen = matching if classes and len(matching) == len(classes) else self.free
        if not chosen or (len(chosen) > 1 and not all(map(self._is_numeric, chosen))):
            raise self._unclear("labels", "--label-key")
        self.free = [n for n in self.free if n not in chosen]
        self.labelled = [self.keys[n] for n in chosen]
        return self._side(chosen, truth=True)

    def _predicted_columns(self) -> list[int]:
        """The columns that a prediction is named after, such as churn beside predicted_churn."""
        named = filter(None, (MODEL_DECISION.fullmatch(self.keys[n]) for n in self.free))
        return self._among(tuple(found[1] or found[2] for found in named))

    def _has_likelier_labels(self, column: int) -> bool:
        """A feature can be called class. Then another column has the values that are predicted."""
        decided = self._decisions()
        if self.keys[column] not in CLASS_NAMES or len(decided) != 1:
            return False
        predicted = set(self._as_ids(decided[0]))
        fitting = [n for n in self.free if n not in decided and set(self._as_ids(n)) == predicted]
        return bool(fitting) and not predicted <= set(self._as_ids(column))

    def _decisions(self) -> list[int]:
        """The columns of predicted classes.

        They have a usual name, or one such as svm_pred or predicted_churn and no fractions.
        """
        keys = {n: self.keys[n] for n in self.free if self.keys[n] not in SCORE_NAMES}
        usual = [n for n, key in keys.items() if key in GUESS_NAMES or DECISION.fullmatch(key)]
        named = (n for n, key in keys.items() if MODEL_DECISION.fullmatch(key))
        return usual or [n for n in named if not self.table.columns[n].has_fractions()]

    def predictions(self, key: str | None, both: bool) -> ExampleValues:
        if key:
            return self._side(self._named(key))
        if top := self._among(("index_0", "label_0")):  # timm's top-k: prob_0... are in rank order
            return self._decided(top)
        if self._is_timms():
            return self._decided(self._among(("index", "label")))
        if len(self.free) == 1 and (not both or self.table.names is None):
            is_table = self.table.columns[self.free[0]].is_nested
            return replace(
                self._side(self.free),
                found_by="prefix" if is_table and self.keys[self.free[0]] in SCORE_NAMES else None,
            )
        scores = self._among(SCORE_NAMES)
        decided = self._decisions()
        own = [
            n
            for n in self.free
            if (found := MODEL_DECISION.fullmatch(self.keys[n]))
            and (found[1] or found[2]) in self.labelled
        ]
        if len(own) == len(self.labelled) > 1:  # multi-label, as cat, dog, cat_pred, dog_pred
            return self._side(own)
        # Beside other columns, one called label or class may be the truth, copied along.
        copied = self._among(self._true_names + CLASS_NAMES)
        others = [
            n for n in self.free if n not in scores + decided + copied and self._is_numeric(n)
        ]
        prefixed = [n for n in others if SCORE_PREFIX.fullmatch(self.names[n])]
        suffixed = [n for n in others if SCORE_SUFFIX.fullmatch(self.names[n])]
        if len(named := prefixed if len(prefixed) > 1 else suffixed) > 1:
            side = replace(self._side(named), found_by="prefix")
            if len(decided) != 1 or explain_decisions(side, self._side(decided).values):
                return side
        if prefixed and not decided:
            return self._side(prefixed)
        if len(scores := scores or (suffixed if len(decided) < 2 else [])) == 1:
            is_table = self.table.columns[scores[0]].is_nested
            if is_table or (self._are_scores(scores[0], decided[0]) if decided else not copied):
                return replace(self._side(scores), found_by="prefix" if is_table else None)
        if len(decided) == 1:
            return self._side(decided)
        if decided or scores or len(others) < 2:
            raise self._unclear("predictions", "--pred-key")
        return replace(self._side(others), found_by="leftover")

    def _is_timms(self) -> bool:
        """Whether timm wrote the table. Its 'index' is the predicted class, not a row number."""
        keys = set(self.keys)
        if "index" not in keys or not keys <= TIMM_KEYS or not keys & {"filename", "id"}:
            return False
        index = self.table.columns[self.keys.index("index")].cells
        has_scores = "filename" in keys and bool(keys & {"prob", "logit"})
        return has_scores or len(set(map(str, index))) < len(index)

    def _are_scores(self, score: int, decided: int) -> bool:
        """A single number beside a decision may be the confidence in it, which ranks nothing."""
        values, decisions = self._side([score]).values, self._side([decided]).values
        if values.ndim == 2:
            return True
        binary = decisions.dtype.kind != "U" and set(np.unique(decisions).tolist()) == {0, 1}
        return bool(binary and values[decisions == 0].max() <= values[decisions == 1].min())

    def _decided(self, columns: list[int]) -> ExampleValues:
        for n in columns:
            self.table.columns[n] = top_ranked(self.table.columns[n])
        sides = sorted((self._side([n]) for n in columns), key=lambda side: side.is_text)
        sides[0].names = sides[-1].values if sides[-1].values.dtype.kind == "U" else None
        return sides[0]

    def _side(self, chosen: list[int], truth: bool = False) -> ExampleValues:
        columns = {self.names[n] or f"#{n + 1}": self.table.columns[n] for n in chosen}
        source = short_list(list(columns), 3) if len(self.names) > 1 else ""
        side = ExampleValues(
            self.table.path, np.zeros(0), self.ids, self.index, source=source, id_key=self.id_key
        )
        return read_values(self.table, side, columns, truth=truth, multilabel=self.multilabel)
