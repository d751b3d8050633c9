"""The layouts in which JSON holds a table."""

from typing import Any

from evalkit.errors import InputError
from evalkit.io.keys import LABEL_KEYS, PREDICTION_KEYS, column_key
from evalkit.io.tables.table import DataTable


def table_from_json(document: Any, path: str) -> DataTable:
    """From a list of records, a list of values, or an object of columns or of values by id."""
    if isinstance(document, dict):
        document = _from_pandas(document)
    if isinstance(document, dict):
        lists = {key: value for key, value in document.items() if isinstance(value, list)}
        if len(lists) == 1 and all(isinstance(item, dict) for item in next(iter(lists.values()))):
            return table_from_json(next(iter(lists.values())), path)
        return _from_mapping(document, lists, path)
    if document and all(isinstance(row, dict) for row in document):
        names = list(dict.fromkeys(key for row in document for key in row))
        if len(names) > 10 * max(map(len, document)):
            raise InputError(
                "its records have different keys.", file=path, fix="Give each the same."
            )
        return DataTable.of(path, names, [[row.get(name) for row in document] for name in names])
    return DataTable.of(path, None, [document])


def _from_pandas(document: dict[str, Any]) -> Any:
    """The 'columns' and 'split' layouts of DataFrame.to_json as records; others unchanged."""
    names, rows = document.get("columns"), document.get("data")
    if (
        isinstance(names, list)
        and isinstance(rows, list)
        and all(isinstance(row, list) for row in rows)
    ):
        records = [dict(zip(map(str, names), row, strict=False)) for row in rows]
        index = document.get("index")
        if not isinstance(index, list) or len(index) != len(records):
            return records
        return [{"": str(key)} | record for key, record in zip(index, records, strict=True)]
    if not document or not all(isinstance(value, dict) for value in document.values()):
        return document
    if not any(column_key(key) in LABEL_KEYS + PREDICTION_KEYS for key in document):
        return [{"id": key, **fields} for key, fields in document.items()]
    index = next(iter(document.values()))
    return [{"": n} | {name: column.get(n) for name, column in document.items()} for n in index]


def _from_mapping(document: dict[str, Any], lists: dict[str, list[Any]], path: str) -> DataTable:
    """Columns by name, or values by id."""
    if usual := [key for key in lists if key.lower() in LABEL_KEYS + PREDICTION_KEYS]:
        columns = {
            key: value
            for key, value in lists.items()
            if len(value) == len(lists[usual[0]]) or key in usual
        }
        if len({len(column) for column in columns.values()}) > 1:
            raise InputError(
                "its lists differ in length.",
                file=path,
                fix="Give each one entry for each example.",
            )
        return DataTable.of(path, list(columns), list(columns.values()))
    if len(lists) == len(document) == 1:
        return DataTable.of(path, list(lists), list(lists.values()))
    return DataTable.of(path, ["id", "value"], [list(document), list(document.values())])
