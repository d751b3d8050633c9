"""The slices and groups of the samples, and finding the table that gives them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.samples import SliceGroup
from evalkit.compute.score_kinds import is_float
from evalkit.errors import InputError, short_list
from evalkit.io import tensors
from evalkit.io.keys import ID_KEYS, column_key
from evalkit.io.kinds import ARRAY_KINDS, TABLE_KINDS
from evalkit.io.source import InMemorySource, Source
from evalkit.warning_codes import ReportWarning

if TYPE_CHECKING:
    from evalkit.io.tables.table import DataTable


class SampleTable(NamedTuple):
    """Where the columns of --slice-by and --groups are."""

    source: Source
    in_order: bool = False  # it is the ground truth itself, so its rows need no key


class Grouping(NamedTuple):
    slices: Sequence[SliceGroup] = ()
    groups: np.ndarray | None = None  # of each sample
    warnings: Sequence[ReportWarning] = ()


def find_table(plan: AnalysisPlan, truth: Source | None, predictions: list[Source]) -> SampleTable:
    """The table of --slices, or else the input that has the columns of --slice-by and --groups."""
    if plan.slices is not None:
        return SampleTable(plan.slices)
    wanted = [*plan.slice_by, *filter(None, [plan.groups])]
    places = [] if truth is None else [SampleTable(truth, in_order=True)]
    places += [SampleTable(predictions[0], in_order=truth is None)] if len(predictions) == 1 else []
    for place in places:
        if (columns := _columns_of(place.source, wanted)) is not None:
            return place._replace(source=columns)
    problem = f"no input is a table with the column {short_list(wanted)}."
    raise InputError(
        problem,
        file="--slice-by" if plan.slice_by else "--groups",
        fix="Give a table that has it as --slices FILE.",
    )


def _columns_of(source: Source, wanted: list[str]) -> Source | None:
    """The source, if it is a table with these columns. Of a dict of arrays, those and any ids."""
    keys = frozenset(map(column_key, wanted))
    with suppress(InputError):
        source = _without_arrays(source, keys.union(ID_KEYS))
        table = table_of(source, keys)
        if table and keys <= set(map(column_key, table.names or ())):
            return source
    return None


def table_of(source: Source, headings: frozenset[str] = frozenset()) -> "DataTable | None":
    """The source as a table with a header, or None if it is something else."""
    if source.kind == "json" and source.has_key("category_id"):
        return None
    with suppress(InputError):
        source = _without_arrays(source, None)
        if isinstance(source, InMemorySource) and not hasattr(source.value, "items"):
            return None
        if isinstance(source, InMemorySource) or source.kind in TABLE_KINDS:
            from evalkit.io.tables.reader import read_table

            return read_table(source, headings, header=True)
    return None


def _without_arrays(source: Source, keys: frozenset[str] | None) -> Source:
    """Of a dict of arrays, the entries with these keys as text; without keys, all that can be."""
    if source.kind not in ARRAY_KINDS or source.kind == "npy":
        return source
    entries = tensors.by_name(tensors.load(source))
    if not isinstance(entries, dict):
        return source
    columns = {}
    for name, values in entries.items():
        if keys is not None and column_key(name) in keys:
            columns[name] = tensors.as_ids(values, source.path)
        elif keys is None and _is_column(values):
            with suppress(InputError):
                columns[name] = tensors.as_ids(values, source.path)
    return InMemorySource(source.path, columns)


def _is_column(values: object) -> bool:
    """Whether it lists text or whole numbers, and not scores or records."""
    if isinstance(values, list | tuple):
        return len(values) > 1 and isinstance(values[0], str | int)
    return getattr(values, "ndim", 0) == 1 and not is_float(values)
