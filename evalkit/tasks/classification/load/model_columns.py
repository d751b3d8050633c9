"""One table with a column for each of several models."""

import re

import numpy as np
from msgspec.structs import replace

from evalkit.compute.score_kinds import within_unit_range
from evalkit.errors import InputError, short_list
from evalkit.io.names import case_folded
from evalkit.io.source import InMemorySource, Source
from evalkit.io.tables.table import TableColumn
from evalkit.tasks.base import Inputs
from evalkit.tasks.classification.load.sources import open_file
from evalkit.tasks.classification.load.tables.file import TableFile
from evalkit.tasks.classification.load.tables.pred_columns import read_preds
from evalkit.tasks.classification.load.tables.roles import ColumnRoles
from evalkit.tasks.classification.load.tables.truth_columns import take_truth
from evalkit.tasks.classification.load.values import ExampleValues, as_name
from evalkit.tasks.classification.options import ClassifyOptions

# The words around a model's name, as in svm_proba or pred_tree.
ROLE = r"(?:y_)?(?:pred(?:icted|ictions?|s)?|proba?|probs|probability|scores?|logits?|hat)"
MODEL_NAME = re.compile(rf"{ROLE}[_ .:-]+(.+)|(.+?)[_ .:-]+{ROLE}", re.IGNORECASE)
LEAST_SHARE = 0.5  # of a column's values must be labels, for it to be a model's decisions


def models_in_table(inputs: Inputs, options: ClassifyOptions) -> tuple[Inputs, ClassifyOptions]:
    """Return inputs with a source for each model in the table, and the options to read them by.

    The models are the columns that --pred-key names, or else those named like predictions, or else
    those whose values look like predictions. Input that is not one table is returned as it is.
    """
    sources = inputs.models[0]
    file = open_file(sources[0], options) if len(sources) == 1 else None
    if not isinstance(file, TableFile):
        return inputs, options
    roles = file.roles
    truth = None
    if inputs.truth is None:
        truth = take_truth(roles, options.label_key, None, both=True)
    if options.pred_key:
        columns = {name.strip(): name.strip() for name in options.pred_key.split(",")}
    else:
        columns = _model_columns(roles, truth)
    if len(columns) < 2:
        raise InputError(
            f"it is not clear which of its columns ({short_list(roles.names, 10)}) are models.",
            file=roles.table.path,
            fix="Name them with --pred-key A,B,...",
        )

    models: list[list[Source]] = []
    for column in columns.values():
        preds = read_preds(roles, column, both=True)
        entries = {"predictions": preds.values}
        if truth:
            entries["labels"] = truth.values
        if preds.ids:
            entries[options.id_key or "id"] = preds.ids
        models.append([InMemorySource(f"{preds.path}, column {column}", entries)])
    by_model = inputs._replace(
        models=models,
        names=list(columns),
        warnings=[*inputs.warnings, *file.warnings],
        table=sources[0],
    )
    label_key = None if truth else options.label_key
    return by_model, replace(options, pred_key=None, label_key=label_key)


def _model_columns(roles: ColumnRoles, truth: ExampleValues | None) -> dict[str, str]:
    """Return the heading of each model's column, by the model's name."""
    free = {roles.names[n]: roles.table.columns[n] for n in roles.free}
    is_binary = truth is None or (not truth.is_text and truth.values.max() <= 1)
    # A model may have two columns. A binary task prefers its scores, and any other its decisions.
    named: dict[str, str] = {}
    for heading in sorted(free, key=lambda heading: free[heading].has_fractions() != is_binary):
        match = MODEL_NAME.fullmatch(heading)
        if match:
            named.setdefault(match[1] or match[2], heading)
    if named:
        return dict(sorted(named.items(), key=lambda item: roles.names.index(item[1])))
    if truth is None:
        return {heading: heading for heading in free}
    labels = {case_folded(str(label)) for label in np.unique(truth.values).tolist()}
    return {
        heading: heading
        for heading, column in free.items()
        if _looks_like_preds(column, labels, is_binary)
    }


def _looks_like_preds(column: TableColumn, labels: set[str], is_binary: bool) -> bool:
    """Whether the column holds a binary task's probabilities, or mostly values that are labels."""
    if is_binary and column.has_fractions():
        numbers, _ = column.numbers()
        return within_unit_range(numbers.min(), numbers.max())
    is_label = [case_folded(as_name(cell)) in labels for cell in column.cells]
    return bool(np.mean(is_label) > LEAST_SHARE)
