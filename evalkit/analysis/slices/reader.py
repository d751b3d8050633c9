"""A table that puts examples or images into groups: a key, then a column for each grouping."""

import re
import unicodedata
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.samples import SampleKeys, SliceGroup
from evalkit.analysis.slices.grouping import Grouping, SampleTable
from evalkit.analysis.slices.keys import KEY_NAMES, KeyJoin
from evalkit.errors import InputError, counted, nearest, short_list
from evalkit.io.keys import INDEX_KEYS, column_key
from evalkit.io.names import usual_spellings
from evalkit.io.tables.reader import read_table
from evalkit.warning_codes import ReportWarning, make_warning

MOST_GROUPS, ALWAYS_GROUPED = 1000, 50
NO_VALUE = "(none)"
FORM = "Give a table with a header, as image_id,camera and then 17,front."


def read_grouping(place: SampleTable, plan: AnalysisPlan, keys: SampleKeys, noun: str) -> Grouping:
    table = read_table(place.source, frozenset(KEY_NAMES), header=True)
    names = [_text(name) for name in table.names or ()]
    if not names or not table.columns[0]:
        raise InputError("it has no named columns, or no rows.", file=table.path, fix=FORM)
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"two columns are called '{repeated[0]}'.", file=table.path, fix=FORM)
    picked = [_column(name, names, table.path) for name in plan.slice_by]
    grouped_by = plan.groups and _column(plan.groups, names, table.path)
    cells = {
        name: column.cells
        for name, column in zip(names, table.columns, strict=True)
        if plan.slices is not None or name in (*picked, grouped_by) or column_key(name) in KEY_NAMES
    }
    texts = {name: _texts(column) for name, column in cells.items()}
    if place.in_order and len(table.columns[0]) == keys.total:
        key_column, sample, warnings = None, keys.samples_of_rows(), []
    else:
        join = KeyJoin(table.path, texts, keys, noun)
        key_column, sample, warnings = join.column, join.sample, join.warnings

    def tags_in(name: str) -> list[list[str]]:
        tags = [
            _texts(c) if isinstance(c, list) else [t]
            for c, t in zip(cells[name], texts[name], strict=True)
        ]
        uses = Counter(tag for own in tags for tag in own)
        usual, merged = usual_spellings(uses, f"the column {name} of {table.path}")
        warnings.extend(merged)
        return [[usual[tag] for tag in own] for own in tags]

    others = [name for name in texts if name not in (key_column, grouped_by)]
    chosen = picked or (
        _slicing_columns(others, cells, sample, warnings) if plan.slices is not None else []
    )
    slices = [
        part for name in chosen for part in _groups(name, tags_in(name), sample, len(keys.rows))
    ]
    if not slices and not grouped_by:
        problem = f"none of its columns ({short_list(names)}) puts the {noun}s into groups."
        raise InputError(problem, file=table.path, fix=f"{FORM} Put numbers into bins first.")
    if crowded := [
        name for name, count in Counter(s.column for s in slices).items() if count > MOST_GROUPS + 1
    ]:
        problem = f"{crowded[0]} has over {MOST_GROUPS:,} values, which is the limit for slices."
        raise InputError(problem, file=table.path, fix="Put them into bins.")
    groups = (
        _group_of_each(_groups(grouped_by, tags_in(grouped_by), sample, len(keys.rows)), keys, noun)
        if grouped_by
        else None
    )
    return Grouping(slices, groups, [*table.warnings, *dict.fromkeys(warnings)])


def _column(wanted: str, names: list[str], path: str) -> str:
    if named := [name for name in names if column_key(name) == column_key(wanted)]:
        return wanted if wanted in named else named[0]
    raise InputError(f"it has no column '{wanted}'.", file=path, fix=nearest(wanted, names))


def _slicing_columns(
    names: list[str], cells: dict[str, list[Any]], sample: np.ndarray, warnings: list[ReportWarning]
) -> list[str]:
    """The columns that are not keys, and have few enough distinct values."""
    chosen, idle = list[str](), list[str]()
    for name in names:
        column = cells[name]
        values = len(
            set(
                _texts(
                    [tag for cell in column for tag in (cell if isinstance(cell, list) else [cell])]
                )
            )
        )
        is_key = column_key(name) in KEY_NAMES and 2 * values > len(set(sample.tolist()))
        if not is_key and column_key(name) not in INDEX_KEYS:
            are_few = values <= min(max(ALWAYS_GROUPED, len(column) // 2), MOST_GROUPS)
            (chosen if are_few else idle).append(name)
    if idle:
        message = f"No slices were made by {short_list(idle)}: too many values differ. Bin them."
        warnings.append(make_warning("slice_column_left_out", message))
    return chosen


def _group_of_each(parts: list[SliceGroup], keys: SampleKeys, noun: str) -> np.ndarray:
    named = [part for part in parts if part.value != NO_VALUE]
    members = np.concatenate([np.zeros(0, int), *(part.members for part in named)])
    if len(odd := np.flatnonzero(np.bincount(members, minlength=len(keys.rows)) != 1)):
        column, first = parts[0].column, keys.name(odd[0])
        problem = f"{column} is missing or not unique for {counted(len(odd), noun)}, first {first}."
        raise InputError(problem, file="--groups", fix=f"Give each {noun} exactly one.")
    if len(named) < 2:
        problem = f"all {noun}s have the same {parts[0].column}, so nothing can be resampled."
        raise InputError(problem, file="--groups", fix="Choose another column.")
    groups = np.zeros(len(keys.rows), np.int64)
    groups[members] = np.repeat(np.arange(len(named)), [len(part.members) for part in named])
    return groups


def _text(cell: Any) -> str:
    return "" if cell is None or cell != cell else unicodedata.normalize("NFC", str(cell).strip())


def _texts(column: list[Any]) -> list[str]:
    """Once a column of whole numbers has a gap, pandas writes 1 as 1.0."""
    texts = list(map(_text, column))
    is_whole = all(re.fullmatch(r"(-?\d+(\.0)?)?", text) for text in set(texts))
    return [text.removesuffix(".0") for text in texts] if is_whole else texts


def _groups(name: str, tags: list[list[str]], sample: np.ndarray, samples: int) -> list[SliceGroup]:
    """A sample with several rows, or with a list, is in each of their groups."""
    members = defaultdict(list)
    for own, position in zip(tags, sample.tolist(), strict=True):
        for value in own:
            if position >= 0 and value not in ("", NO_VALUE):
                members[value].append(position)
    groups = [
        SliceGroup(name, value, np.unique(members[value])) for value in sorted(members, key=_order)
    ]
    rest = np.setdiff1d(np.arange(samples), [n for listed in members.values() for n in listed])
    return [*groups, SliceGroup(name, NO_VALUE, rest)] if len(rest) else groups


def _order(value: str) -> tuple[int, str]:
    return int(value) if value.isdecimal() and len(value) < 19 else 1 << 63, value
