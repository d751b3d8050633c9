"""Which columns of a table hold the ids, the labels and the predictions."""

import re
from collections import Counter

import numpy as np
from msgspec.structs import replace

from evalkit.compute.score_kinds import within_unit_range
from evalkit.errors import InputError, NoExamplesError, nearest, short_list, short_repr
from evalkit.io.keys import ID_KEYS, INDEX_KEYS, LABEL_KEYS, PREDICTION_KEYS, column_key
from evalkit.io.tables import cells as cells
from evalkit.io.tables.table import NUMBER, DataTable, TableColumn
from evalkit.tasks.classification.load.values import ExampleValues

TRUE_NAMES = (
    *LABEL_KEYS,
    "true",
    "true_label",
    "true_class",
    "actual",
    "gt_label",
    "gold",
    "expected",
)
CLASS_NAMES = ("class", "category", "class_name", "class_id", "value", "tags")  # of either side
GUESS_NAMES = (*PREDICTION_KEYS, "pred_label", "predicted_label", "pred_class", "predicted_class")
SCORE_NAMES = (
    *("logits", "probs", "probabilities", "scores", "y_score", "y_prob", "y_proba", "logit"),
    *("prob", "proba", "probability", "score", "confidence", "conf"),
)
HEADINGS = frozenset(ID_KEYS + TRUE_NAMES + CLASS_NAMES + GUESS_NAMES + SCORE_NAMES)
SCORE_PREFIX = re.compile(
    r"(p|prob|probs|proba|probability|score|scores|logit|logits|pred|y_prob|y_score)"
    r"[_ .:-]+(.+)|(?:p|prob|logit|score)(\d+)",
    re.IGNORECASE,
)
SCORE_SUFFIX = re.compile(r"(.+?)[_ .:-]+(?:prob|probs|proba|probability|score|logit)", re.I)
DECISION = re.compile(r"pred(icted|iction)?_?(idx|index|id|name|label|class)")
MODEL_DECISION = re.compile(r"(predicted|prediction)_.+|.+_(pred|preds|predicted|prediction|hat)")
TIMM_KEYS = {"filename", "index", "label", "prob", "logit"}


class ColumnRoles:
    def __init__(self, table: DataTable, id_key: str | None, multilabel: bool) -> None:
        if not table.columns or not table.columns[0]:
            raise NoExamplesError.of(table.path)
        self.table, self.multilabel = table, multilabel
        self.names = table.names or [f"#{n + 1}" for n in range(len(table.columns))]
        self.keys = [column_key(name) for name in self.names]
        self.free = list(range(len(self.names)))
        # Between its neighbours in the alphabet, 'y' is a class like them.
        is_alphabet = "x" in self.keys and not {"w", "z"}.isdisjoint(self.keys)
        self._true_names = tuple(n for n in TRUE_NAMES if not (is_alphabet and n == "y"))
        if repeated := [name for name, count in Counter(self.names).items() if name and count > 1]:
            raise InputError(
                f"two columns are called {short_repr(repeated[0])}.",
                file=table.path,
                fix="Rename one.",
            )
        table.columns = [
            TableColumn(list(map(cells.unpacked, column.cells)))
            if str(column.first)[:1] == "["
            else column
            for column in table.columns
        ]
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

    def holds_both(self) -> bool:
        if self._is_timms():  # its label is the predicted one
            return False
        scored = any(SCORE_PREFIX.fullmatch(name) for name in self.names)
        return bool(
            self._among(self._true_names) and (scored or self._among(GUESS_NAMES + SCORE_NAMES))
        )

    def holds_predictions(self) -> bool:
        """By a column's name. One called score or confidence could be an annotator's."""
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
        texts = list(map(str, self.table.columns[column].cells))
        fractional = any(
            NUMBER.fullmatch(text) and not text.removesuffix(".0").isdecimal() for text in texts
        )
        return len(set(texts)) == len(texts) and not fractional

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

    def _take_ids(self, columns: list[int]) -> list[str] | None:
        self.free = [n for n in self.free if n not in columns]
        return (
            [str(value).removesuffix(".0") for value in self.table.columns[columns[0]].cells]
            if columns
            else None
        )

    def _named(self, key: str) -> list[int]:
        wanted = [key] if column_key(key) in self.keys else key.split(",")
        for name in wanted:
            if column_key(name) not in self.keys:
                raise InputError(
                    f"it has no column '{name}'.",
                    file=self.table.path,
                    fix=nearest(name, self.names),
                )
        return [self.keys.index(column_key(name)) for name in wanted]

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
        if not key and len(chosen) > 1:
            raise self._unclear("labels", "--label-key")
        if not chosen and both:
            chosen = [
                n for n in self.free if re.match(r"(true|label|target|y_true|gt)_", self.keys[n])
            ]
        elif not chosen:
            matching = self._among(tuple(column_key(name) for name in classes or ()))
            chosen = matching if classes and len(matching) == len(classes) else self.free
        if not chosen or (len(chosen) > 1 and not all(map(self._is_numeric, chosen))):
            raise self._unclear("labels", "--label-key")
        self.free = [n for n in self.free if n not in chosen]
        return self._side(chosen, r"(?i)^(true|label|target|y_true|gt)_")

    def predictions(self, key: str | None, both: bool) -> ExampleValues:
        if key:
            return self._side(self._named(key))
        if top := self._among(("index_0", "label_0")):  # timm's top-k: prob_0... are in rank order
            return self._decided(top)
        if self._is_timms():
            return self._decided(self._among(("index", "label")))
        if len(self.free) == 1 and (not both or self.table.names is None):
            return self._side(self.free)
        scores = self._among(SCORE_NAMES)
        decided = [
            n
            for n in self.free
            if n not in scores and (self.keys[n] in GUESS_NAMES or DECISION.fullmatch(self.keys[n]))
        ]
        decided = decided or self._model_decisions()
        # Beside other columns, one called label or class may be the truth, copied along.
        copied = self._among(self._true_names + CLASS_NAMES)
        others = [
            n for n in self.free if n not in scores + decided + copied and self._is_numeric(n)
        ]
        prefixed = [n for n in others if SCORE_PREFIX.fullmatch(self.names[n])]
        suffixed = [n for n in others if SCORE_SUFFIX.fullmatch(self.names[n])]
        if len(named := prefixed if len(prefixed) > 1 else suffixed) > 1:
            return replace(self._side(named), found_by="prefix")
        if prefixed and not decided:
            return self._side(prefixed)
        if len(scores := scores or (suffixed if len(decided) < 2 else [])) == 1:
            is_table = self.table.columns[scores[0]].is_nested
            if is_table or (self._are_scores(scores[0], decided[0]) if decided else not copied):
                return self._side(scores)
        if len(decided) == 1:
            return self._side(decided)
        if decided or scores or len(others) < 2:
            raise self._unclear("predictions", "--pred-key")
        return replace(self._side(others), found_by="leftover")

    def _model_decisions(self) -> list[int]:
        """Columns such as svm_pred or predicted_churn, unless they hold fractions."""
        named = (n for n in self.free if MODEL_DECISION.fullmatch(self.keys[n]))
        return [n for n in named if not self.table.columns[n].has_fractions()]

    def _is_timms(self) -> bool:
        """There, 'index' is the predicted class; after pandas' reset_index() it counts rows."""
        if not {"filename", "index"} <= set(self.keys) <= TIMM_KEYS:
            return False
        index = self.table.columns[self.keys.index("index")].cells
        return not {"prob", "logit"}.isdisjoint(self.keys) or len(set(map(str, index))) < len(index)

    def _are_scores(self, score: int, decided: int) -> bool:
        """A single number beside a decision may be the confidence in it, which ranks nothing."""
        values, decisions = self._side([score]).values, self._side([decided]).values
        if values.ndim == 2:
            return True
        binary = decisions.dtype.kind != "U" and set(np.unique(decisions).tolist()) == {0, 1}
        return bool(binary and values[decisions == 0].max() <= values[decisions == 1].min())

    def _decided(self, columns: list[int]) -> ExampleValues:
        sides = sorted(
            (self._side([n]) for n in columns), key=lambda side: side.values.dtype.kind == "U"
        )
        sides[0].names = sides[-1].values if sides[-1].values.dtype.kind == "U" else None
        return sides[0]

    def _holds_tags(self, chosen: list[int]) -> bool:
        return self.multilabel and len(chosen) == 1 and not self.table.columns[chosen[0]].is_nested

    def _side(self, chosen: list[int], prefix: str | None = None) -> ExampleValues:
        names = [self.names[n] for n in chosen]
        columns = [self.table.columns[n] for n in chosen]
        source, first = (
            short_list(names, 3) if len(self.names) > 1 else "",
            columns[0].cells[0] if columns[0].is_nested else None,
        )
        lists_names = isinstance(first, list) and all(isinstance(item, str) for item in first)
        if len(chosen) == 1 and isinstance(first, list | dict):
            names, lists = cells.unnested(self.table, columns[0].cells)
            columns = list(map(TableColumn, lists))
        elif self.table.names is None:
            names = []
        is_percent = len(columns) == 1 and str(columns[0].first).endswith("%")
        if self._holds_tags(chosen) or (is_percent and prefix):  # a class can be called 10%
            values = [cells.texts(self.table, columns[0], may_be_empty=self.multilabel)]
        else:
            values = [cells.vector(self.table, column, len(columns) > 1) for column in columns]
        if prefix:
            names = [re.sub(prefix, "", name) for name in names]
        elif all(matches := [SCORE_PREFIX.fullmatch(name) for name in names]):
            names = [match[2] or match[3] for match in matches if match]
        elif len(names) > 1 and all(matches := list(map(SCORE_SUFFIX.fullmatch, names))):
            names = [match[1] for match in matches if match]
        if (
            not prefix
            and names == ["0"]
            and self.names[chosen[0]] != "0"
            and values[0].dtype.kind == "f"
        ):  # prob_0 alone
            values = [
                1 - values[0] if within_unit_range(values[0].min(), values[0].max()) else -values[0]
            ]
        table = values[0] if len(values) == 1 and not lists_names else np.stack(values, axis=1)
        as_names = cells.texts(self.table, columns[0]) if is_percent else None
        return ExampleValues(
            self.table.path,
            table,
            self.ids,
            self.index,
            names or None,
            as_names,
            source,
            lists_names,
            id_key=self.id_key,
        )
