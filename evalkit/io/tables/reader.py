"""Reading a table from any kind of source."""

from typing import Any

import pyarrow as pa

from evalkit.errors import InputError, short_repr
from evalkit.io.files import MOST_BYTES
from evalkit.io.source import InMemorySource, Source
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
    if kind not in ("parquet", "json", "text") and (
        kind != "xml" or source.head.startswith("<?xml")
    ):
        fix = "Give a table as CSV, .xlsx, JSON or Parquet."
        raise InputError(
            f"{source.description()}, not a table that evalkit reads.", file=path, fix=fix
        )
    if kind == "parquet":
        return _from_parquet(content, path)
    if kind == "json":
        return table_from_json(source.json(), path)
    return table_from_text(source.text(), path, headings, header)


def _from_memory(source: InMemorySource) -> DataTable:
    """A data frame, a dict of columns, or a list of rows."""
    if isinstance(source.value, list) and all(isinstance(row, dict | list) for row in source.value):
        return table_from_json(source.value, source.path)
    if not hasattr(source.value, "items"):
        raise InputError("it is not a table.", file=source.path, fix="Give a dict of columns.")
    columns = [v.tolist() if hasattr(v, "tolist") else list(v) for _, v in source.value.items()]
    if len(set(map(len, columns))) > 1:
        raise InputError("its columns differ in length.", file=source.path, fix="Fill them up.")
    return DataTable.of(source.path, list(map(str, source.value)), columns)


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
    return DataTable.of(
        path,
        ["" if name == "__index_level_0__" else name for name in table.column_names],
        table.columns,
    )
