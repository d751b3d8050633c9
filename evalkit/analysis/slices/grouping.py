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
    """The table that has the columns of --slice-by and --groups."""

    source: Source
    in_order: bool = False  # it is the ground truth itself, so its rows need no key


class Grouping(NamedTuple):
    """The slices to measure, and the groups of related samples that are resampled together."""

    slices: Sequence[SliceGroup] = ()
    groups: np.ndarray | None = None  # the number of each sample's group
    warnings: Sequence[ReportWarning] = ()


def find_table(plan: AnalysisPlan, truth: Source | None, preds: list[Source]) -> SampleTable:
    """The table of --slices, or else the input that has the columns of --slice-by and --groups."""
    if plan.slices is not None:
        return SampleTable(plan.slices)
    wanted = list(plan.slice_by)
    if plan.groups:
        wanted.append(plan.groups)
    candidates = []
    if truth is not None:
        candidates.append(SampleTable(truth, in_order=True))
    if len(preds) == 1:
        candidates.append(SampleTable(preds[0], in_order=truth is None))
    for candidate in candidates:
        source = _source_with_columns(candidate.source, wanted)
        if source is not None:
            return SampleTable(source, candidate.in_order)
    raise InputError(
        f"no input is a table with the column {short_list(wanted)}.",
        file="--slice-by" if plan.slice_by else "--groups",
        fix="Give a table that has it as --slices FILE.",
    )


def table_of(source: Source, headings: frozenset[str] = frozenset()) -> "DataTable | None":
    """The source as a table with a header, or None if it is something else."""
    if source.kind == "json" and source.has_key("category_id"):  # a COCO file
        return None
    with suppress(InputError):
        source = _arrays_as_columns(source, None)
        if isinstance(source, InMemorySource):
            is_table = hasattr(source.value, "items")
        else:
            is_table = source.kind in TABLE_KINDS
        if is_table:
            from evalkit.io.tables.reader import read_table

            return read_table(source, headings, header=True)
    return None


def _source_with_columns(source: Source, wanted: list[str]) -> Source | None:
    """The source if it is a table with all these columns, and otherwise None.

    A dict of arrays is cut down to these columns and any ids.
    """
    keys = frozenset(map(column_key, wanted))
    with suppress(InputError):
        source = _arrays_as_columns(source, keys.union(ID_KEYS))
        table = table_of(source, keys)
        if table and keys <= set(map(column_key, table.names or ())):
            return source
    return None


def _arrays_as_columns(source: Source, keys: frozenset[str] | None) -> Source:
    """Turn a dict of arrays into columns of text. Any other source is returned as it is.

    The entries with these keys are kept. Without keys, all that can be columns are kept.
    """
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
    """Whether the values are texts or whole numbers, and not scores or records."""
    if isinstance(values, list | tuple):
        return len(values) > 1 and isinstance(values[0], str | int)
    return getattr(values, "ndim", 0) == 1 and not is_float(values)
