"""A classifier's predictions and labels, from arrays or tables, in one file or two."""

from typing import Any

from msgspec import Struct

from evalkit.core.errors import InputError
from evalkit.core.examples import Examples
from evalkit.readers import arrays, batches
from evalkit.readers.alignment import align
from evalkit.readers.kinds import kind_of
from evalkit.readers.names import read_names
from evalkit.readers.sheet_roles import HEADINGS, ID_NAMES, Roles, Side
from evalkit.readers.sheets import read_sheet


class Reading(Struct, frozen=True, kw_only=True):
    """The options that say how to read the files."""

    names: str | None = None
    pred_key: str | None = None
    label_key: str | None = None
    id_key: str | None = None
    multilabel: bool = False
    positive: str | None = None


def read_examples(predictions: str, labels: str | None, reading: Reading) -> Examples:
    """Without a file of labels, the predictions' file holds both."""
    names = {} if reading.names is None else read_names(reading.names)
    both, labels = labels is None, labels or predictions
    first = _open(predictions, reading)
    second = first if both else _open(labels, reading)
    if isinstance(first, Roles):
        true = first.labels(reading.label_key, None, both) if both else None
        guessed = first.predictions(reading.pred_key, both)
        held = [guessed.values, true and true.values]
    else:
        in_order = both and not (reading.pred_key or reading.label_key or arrays.has_names(first))
        pair = batches.split_pair(first, predictions) if in_order else None
        held = list(
            pair
            or (
                arrays.pick(first, predictions, labels=False, key=reading.pred_key, both=both),
                None,
            )
        )
        guessed, true = _unread(first, predictions, reading), None
    if isinstance(second, Roles):
        true = true or second.labels(reading.label_key, guessed.columns, both)
        held[1] = true.values
    else:
        true = _unread(second, labels, reading)
        if held[1] is None:
            held[1] = arrays.pick(second, labels, labels=True, key=reading.label_key, both=both)
    if reading.id_key and not all(
        side.has_id_key if isinstance(side, Roles) else arrays.has_names(side)
        for side in (first, second)
    ):
        raise InputError(
            f"--id-key: both files need a column '{reading.id_key}'.", fix="Leave it out."
        )
    guessed.values, true.values, notices = batches.as_arrays(
        (held[0], held[1]), (predictions, labels), reading.multilabel
    )
    for side in (guessed, true):
        side.ids = (
            side.ids if side.values.ndim and len(side.ids or ()) == len(side.values) else None
        )
    examples = align(guessed, true, names, reading.positive)
    examples.notices.extend(notices)
    return examples


def _open(path: str, reading: Reading) -> Any:
    return (
        arrays.load(path)
        if kind_of(path, pipe="array") == "array"
        else Roles(read_sheet(path, HEADINGS), reading.id_key)
    )


def _unread(held: Any, path: str, reading: Reading) -> Side:
    """A side whose values are still to come, with the ids that a dict may hold beside them."""
    keys = (reading.id_key,) if reading.id_key else (*ID_NAMES, *(f"{name}s" for name in ID_NAMES))
    key = next((key for key in keys if key in held), None) if isinstance(held, dict) else None
    ids = None if key is None else arrays.as_array(held[key], path, text=True).reshape(-1).tolist()
    return Side(path, arrays.as_array([], path), ids and list(map(str, ids)))
