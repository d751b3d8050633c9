"""The slices and groups of the samples, and finding the table that gives them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.samples import SliceGroup
from evalkit.errors import InputError, short_list
from evalkit.io import tensors
from evalkit.io.keys import ID_KEYS, column_key
from evalkit.io.recognition import ARRAY_KINDS, Probe
from evalkit.io.sources import InMemorySource, Source
from evalkit.warning_codes import ReportWarning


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
    from evalkit.io.tables.reader import read_table

    probe, keys = Probe(source), set(map(column_key, wanted))
    with suppress(InputError):
        if probe.kind in ARRAY_KINDS and isinstance(
            entries := tensors.by_name(tensors.load(source)), dict
        ):
            used = (name for name in entries if column_key(name) in (*keys, *ID_KEYS))
            source = InMemorySource(
                probe.path, {name: tensors.as_ids(entries[name], probe.path) for name in used}
            )
        if probe.kind != "json" or not probe.has_key("category_id"):
            names = read_table(source, frozenset(keys), header=True).names
            return source if keys <= set(map(column_key, names or ())) else None
    return None
