"""One table with a column for each of several models."""

import re

import numpy as np
from msgspec.structs import replace

from evalkit.compute.score_kinds import within_unit_range
from evalkit.errors import InputError, short_list
from evalkit.io.names import case_folded
from evalkit.io.source import InMemorySource, Source
from evalkit.tasks.base import Inputs
from evalkit.tasks.classification.load.examples import TableInput, open_source
from evalkit.tasks.classification.load.values import ExampleValues
from evalkit.tasks.classification.options import ClassifyOptions

# The words around a model's name, as in svm_proba or pred_tree.
ROLE = r"(?:y_)?(?:pred(?:icted|ictions?|s)?|proba?|probs|probability|scores?|logits?|hat)"
MODEL_NAME = re.compile(rf"{ROLE}[_ .:-]+(.+)|(.+?)[_ .:-]+{ROLE}", re.IGNORECASE)
LEAST_SHARE = 0.5  # of a column's values must be labels, for it to be a model's decisions


def models_in_table(inputs: Inputs, options: ClassifyOptions) -> tuple[Inputs, ClassifyOptions]:
    """The models in a table.

    They are the columns that --pred-key names, or else those named like predictions, or else those
    whose values look like predictions.
    """
    opened = open_source(inputs.models[0][0], options) if len(inputs.models[0]) == 1 else None
    if not isinstance(opened, TableInput):
        return inputs, options
    roles = opened.roles
    labels = roles.labels(options.label_key, None, both=True) if inputs.truth is None else None
    columns = (
        {name.strip(): name.strip() for name in options.pred_key.split(",")}
        if options.pred_key
        else _model_columns(opened, labels)
    )
    if len(columns) < 2:
        problem = (
            f"it is not clear which of its columns ({short_list(roles.names, 10)}) are models."
        )
        raise InputError(problem, file=roles.table.path, fix="Name them with --pred-key A,B,...")
    models: list[list[Source]] = []
    for column in columns.values():
        side = roles.predictions(column, both=True)
        entries = {"predictions": side.values} | ({"labels": labels.values} if labels else {})
        ids = {options.id_key or "id": side.ids} if side.ids else {}
        models.append([InMemorySource(f"{side.path}, column {column}", entries | ids)])
    named = inputs._replace(
        models=models,
        names=list(columns),
        warnings=[*inputs.warnings, *opened.warnings],
        table=inputs.models[0][0],
    )
    return named, replace(options, pred_key=None, label_key=None if labels else options.label_key)


def _model_columns(opened: TableInput, labels: ExampleValues | None) -> dict[str, str]:
    """By the model's name. Of a model's two columns, the scores say more than the decisions."""
    roles = opened.roles
    free = {roles.names[n]: roles.table.columns[n] for n in roles.free}
    is_binary = labels is None or (not labels.is_text and labels.values.max() <= 1)
    named: dict[str, str] = {}
    for column in sorted(free, key=lambda name: free[name].has_fractions() != is_binary):
        if found := MODEL_NAME.fullmatch(column):
            named.setdefault(found[1] or found[2], column)
    if named or labels is None:
        return dict(sorted(named.items(), key=lambda item: roles.names.index(item[1]))) or {
            name: name for name in free
        }
    known = {case_folded(str(label)) for label in np.unique(labels.values).tolist()}

    def predicts(name: str) -> bool:
        numbers = free[name].numbers()[0]
        if is_binary and free[name].has_fractions():
            return within_unit_range(numbers.min(), numbers.max())
        cells = (case_folded(str(cell).removesuffix(".0")) for cell in free[name].cells)
        return bool(np.mean([cell in known for cell in cells]) > LEAST_SHARE)

    return {name: name for name in free if predicts(name)}
