"""Reading a table from any kind of source."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from evalkit.errors import InputError, short_repr
from evalkit.io.files import MOST_BYTES, Content, release_pages
from evalkit.io.source import InMemorySource, Source
from evalkit.io.tables import arrow
from evalkit.io.tables.delimited import table_from_text
from evalkit.io.tables.from_json import table_from_json
from evalkit.io.tables.table import DataTable


def read_table(source: Source, headings: frozenset[str], header: bool = False) -> DataTable:
    """`headings` are words that make a first row of text a header; with `header`, any is."""
    if isinstance(source, InMemorySource):
        return _from_memory(source)
    path = source.path
    content = source.content()
    kind = source.kind
    if kind == "workbook":
        from evalkit.io.tables.workbook import table_from_workbook

        return table_from_workbook(source, headings, header)
    is_text = kind == "text" or (kind == "xml" and not source.head.startswith("<?xml"))
    if kind not in ("parquet", "json") and not is_text:
        fix = "Give a table as CSV, .xlsx, JSON or Parquet."
        raise InputError(
            f"{source.description()}, not a table that evalkit reads.", file=path, fix=fix
        )
    if kind == "parquet":
        return _from_parquet(content, path)
    if kind == "json":
        return table_from_json(source.json(), path)
    table = table_from_text(_as_utf8(source, content), path, headings, header)
    release_pages(content)
    return table


def _as_utf8(source: Source, content: Content) -> Content:
    """ASCII is UTF-8 as it stands, so a large file need not be copied."""
    codes = np.frombuffer(content, np.int8)  # beyond ASCII they are negative
    if source.encoding is None and codes.min() > 0:
        return content
    return source.text().encode()


def _from_memory(source: InMemorySource) -> DataTable:
    """A data frame, a dict of columns, or a list of rows."""
    if isinstance(source.value, list) and all(isinstance(row, dict | list) for row in source.value):
        return table_from_json(source.value, source.path)
    if not hasattr(source.value, "items"):
        raise InputError("it is not a table.", file=source.path, fix="Give a dict of columns.")
    names = list(map(str, source.value))
    columns = [_in_memory(values) for _, values in source.value.items()]
    if len(set(map(len, columns))) > 1:
        raise InputError("its columns differ in length.", file=source.path, fix="Fill them up.")
    data_columns = len(columns)
    if hasattr(source.value, "columns") and hasattr(source.value, "index"):
        index = source.value.index
        for level in reversed(range(index.nlevels)):  # as `to_csv` writes it
            name = index.names[level]
            if name not in names:
                names.insert(0, "" if name is None else str(name))
                columns.insert(0, index.get_level_values(level).tolist())
    table = DataTable.of(source.path, names, columns)
    table.index_columns = list(range(len(columns) - data_columns))
    return table


def _in_memory(values: Any) -> Any:
    """A column as a list; or as an Arrow array, if a list would lose its precision."""
    if str(getattr(values, "dtype", "")) in ("float16", "float32") and values.ndim == 1:
        return arrow.from_numpy(np.asarray(values))
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _from_parquet(content: Any, path: str) -> DataTable:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(memoryview(content)))
        if file.metadata.num_rows * file.metadata.num_columns > MOST_BYTES // 32:
            raise ValueError("it has too many cells")
        table = file.read()
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"it cannot be read as Parquet: {short_repr(str(error), 120)}.",
            file=path,
            fix="Save it again, or as .npy.",
        ) from None
    names = [re.sub(r"^__index_level_\d+__$", "", name) for name in table.column_names]
    columns = table.columns
    index_columns = _stored_index(table)
    if index := _range_index(table):
        name, values = index
        names.insert(0, name)
        columns.insert(0, arrow.from_numpy(values))
        index_columns = [0]
    data_table = DataTable.of(path, names, columns)
    data_table.index_columns = index_columns
    return data_table


def _stored_index(table: Any) -> list[int]:
    """The positions of the columns that pandas wrote its index to."""
    with suppress(TypeError, ValueError, LookupError):  # it has no such index
        return list(map(table.column_names.index, table.schema.pandas_metadata["index_columns"]))
    return []


def _range_index(table: Any) -> tuple[str, np.ndarray] | None:
    """pandas keeps an index of evenly spaced numbers only in the file's metadata."""
    with suppress(TypeError, ValueError, LookupError, OverflowError):  # it has another index
        (index,) = table.schema.pandas_metadata["index_columns"]
        numbers = range(index["start"], index["stop"], index["step"])
        if len(numbers) == len(table):
            return str(index["name"] or ""), np.arange(numbers.start, numbers.stop, numbers.step)
    return None
