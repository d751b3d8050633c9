"""A table as the source of the predictions, the truth, or both."""

from copy import copy

from evalkit.io.keys import column_key
from evalkit.io.source import Source
from evalkit.io.tables.reader import read_table
from evalkit.report.provenance import SCORE_PREFIX, read_provenance
from evalkit.tasks.classification.load.tables import ids
from evalkit.tasks.classification.load.tables.headings import HEADINGS
from evalkit.tasks.classification.load.tables.pred_columns import (
    holds_both,
    holds_preds,
    read_preds,
)
from evalkit.tasks.classification.load.tables.roles import ColumnRoles
from evalkit.tasks.classification.load.tables.truth_columns import take_truth
from evalkit.tasks.classification.load.values import ExampleValues, StoredSide
from evalkit.tasks.classification.options import ClassifyOptions


class TableFile:
    """An `OpenedFile` that is a table. Its ids are found when it is opened."""

    def __init__(self, source: Source, options: ClassifyOptions) -> None:
        self._options = options
        self._typed_keys = _typed_keys(options)
        table = read_table(source, HEADINGS | self._typed_keys)
        self.warnings = table.warnings
        self._is_from_predict = read_provenance(source) is not None
        self.roles = ColumnRoles(table, options.multilabel)
        ids.take_index(self.roles, self._typed_keys)
        ids.take_ids(self.roles, options.id_key)
        self.holds_both = holds_both(self.roles)
        self.holds_preds = holds_preds(self.roles)

    def preds(self) -> StoredSide:
        if self._is_from_predict and not self._options.pred_key:
            return StoredSide.of(_saved_scores(self.roles))
        return StoredSide.of(read_preds(self.roles, self._options.pred_key, both=False))

    def truth(self, pred_columns: list[str] | None) -> StoredSide:
        roles = copy(self.roles)  # taking the truth changes it, and each model takes it again
        return StoredSide.of(take_truth(roles, self._options.label_key, pred_columns, both=False))

    def both(self, label_key: str | None) -> tuple[StoredSide, StoredSide]:
        roles = copy(self.roles)
        truth = take_truth(roles, label_key, None, both=True)
        preds = read_preds(roles, self._options.pred_key, both=True)
        return StoredSide.of(preds), StoredSide.of(truth)

    def share_ids(self, truth: object) -> None:
        if isinstance(truth, TableFile):
            ids.take_shared_ids(self.roles, truth.roles, self._typed_keys)


def _saved_scores(roles: ColumnRoles) -> ExampleValues:
    """Read the columns that `predict` wrote. They are scores, whatever their names and values."""
    columns = [n for n in roles.free if roles.names[n].startswith(SCORE_PREFIX)]
    if not columns:
        raise roles.unclear_error("predictions", "--pred-key")
    preds = roles.read(columns)
    preds.columns = [roles.names[n].removeprefix(SCORE_PREFIX) for n in columns]
    preds.read_from = ""
    return preds


def _typed_keys(options: ClassifyOptions) -> set[str]:
    """Return the headings that the options name."""
    typed = ",".join(filter(None, (options.pred_key, options.label_key, options.id_key)))
    return {column_key(key) for key in typed.split(",") if key[:1].isalpha()}
