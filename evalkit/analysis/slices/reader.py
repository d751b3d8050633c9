"""A table that puts examples or images into groups: a key, then a column for each grouping."""

import re
import unicodedata
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from evalkit.analysis.samples import SampleKeys, SliceGroup
from evalkit.analysis.slices.keys import KEY_NAMES, KeyJoin
from evalkit.errors import InputError, short_list
from evalkit.io.keys import INDEX_KEYS, column_key
from evalkit.io.names import usual_spellings
from evalkit.io.sources import Source
from evalkit.io.tables.reader import read_table
from evalkit.warning_codes import ReportWarning, make_warning

MOST_GROUPS, ALWAYS_GROUPED = 1000, 50
NO_VALUE = "(none)"
FORM = "Give a table with a header, as image_id,camera and then 17,front."


def read_slices(
    source: Source, keys: SampleKeys, noun: str
) -> tuple[list[SliceGroup], list[ReportWarning]]:
    table = read_table(source, frozenset(KEY_NAMES), header=True)
    names = [_text(name) for name in table.names or ()]
    if not names or not table.columns[0]:
        raise InputError("it has no named columns, or no rows.", file=table.path, fix=FORM)
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"two columns are called '{repeated[0]}'.", file=table.path, fix=FORM)
    cells = {name: column.cells for name, column in zip(names, table.columns, strict=True)}
    texts = {name: _texts(column) for name, column in cells.items()}
    join = KeyJoin(table.path, texts, keys, noun)
    groups, idle = [], []
    for name, column in texts.items():
        distinct = len(set(column))
        is_other_key = column_key(name) in KEY_NAMES and 2 * distinct > len(
            set(join.sample.tolist())
        )
        if name == join.column or is_other_key or column_key(name) in INDEX_KEYS:
            continue
        tags = [
            _texts(c) if isinstance(c, list) else [t]
            for c, t in zip(cells[name], column, strict=True)
        ]
        if len({tag for own in tags for tag in own}) > min(
            max(ALWAYS_GROUPED, len(column) // 2), MOST_GROUPS
        ):
            idle.append(name)
        else:
            uses = Counter(tag for own in tags for tag in own)
            usual, merged = usual_spellings(uses, f"the slices' column {name}")
            join.warnings += merged
            tags = [[usual[tag] for tag in own] for own in tags]
            groups += _groups(name, tags, join.sample, len(keys.rows))
    if not groups:
        problem = f"none of its columns ({short_list(names)}) puts the {noun}s into groups."
        raise InputError(problem, file=table.path, fix=f"{FORM} Put numbers into bins first.")
    if idle:
        message = f"No slices were made by {short_list(idle)}: too many values differ. Bin them."
        join.warnings.append(make_warning("slice_column_left_out", message))
    return groups, table.warnings + join.warnings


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
