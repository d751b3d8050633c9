"""A table that puts examples or images into groups: a key, then a column for each grouping."""

from collections import defaultdict
from typing import Any

import numpy as np

from evalkit.core.errors import InputError, counted, listing
from evalkit.core.evidence import Group, SampleKeys
from evalkit.core.report import Notice
from evalkit.core.sources import Held, Source
from evalkit.readers import tables
from evalkit.readers.sheet_roles import ID_NAMES, INDEX_NAMES
from evalkit.readers.sheets import NUMBER, held_sheet, plain, read_sheet

ROW_NAMES = ("row", "index", "idx", "example")
KEY_NAMES = (*ID_NAMES, *ROW_NAMES)
MOST_GROUPS, ALWAYS_GROUPED = 1000, 50
NO_VALUE = "(none)"
FORM = "Give a table with a header, as image_id,camera and then 17,front."


def read_slices(source: Source, keys: SampleKeys, noun: str) -> tuple[list[Group], list[Notice]]:
    sheet = (
        held_sheet(source)
        if isinstance(source, Held)
        else read_sheet(source, frozenset(KEY_NAMES), header=True)
    )
    names = [str(name).strip() for name in sheet.names or ()]
    if not names or not sheet.columns[0]:
        raise InputError("it has no named columns, or no rows.", file=sheet.path, fix=FORM)
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"two columns are called '{repeated[0]}'.", file=sheet.path, fix=FORM)
    texts = [[_text(cell) for cell in column] for column in sheet.columns]
    notices: list[Notice] = []
    key, sample = _join(sheet.path, names, texts, keys, noun, notices)
    groups, idle = [], []
    for number, (name, column) in enumerate(zip(names, texts, strict=True)):
        if number == key or plain(name) in (*KEY_NAMES, *INDEX_NAMES):
            continue
        if len(set(column)) > min(max(ALWAYS_GROUPED, len(column) // 2), MOST_GROUPS):
            idle.append(name)
        else:
            groups += _groups(name, column, sample, len(keys.rows))
    if not groups:
        problem = f"none of its columns ({listing(names)}) puts the {noun}s into groups."
        raise InputError(problem, file=sheet.path, fix=f"{FORM} Put numbers into bins first.")
    if idle:
        message = f"No slices were made by {listing(idle)}: too many values differ. Bin them."
        notices.append(Notice("slice_column_left_out", message))
    return groups, notices


def _text(cell: Any) -> str:
    """1, 1.0 and "1" are one value: pandas writes the second once a column has a gap."""
    if cell is None or cell != cell:
        return ""
    text = str(cell).strip()
    return text.removesuffix(".0") if NUMBER.fullmatch(text) else text


def _join(
    path: str,
    names: list[str],
    texts: list[list[str]],
    keys: SampleKeys,
    noun: str,
    notices: list[Notice],
) -> tuple[int | None, np.ndarray]:
    """The key's column, if there is one, and each row's sample; negative where it has none."""
    named = [n for n, name in enumerate(names) if plain(name) in KEY_NAMES]
    indices = [n for n, name in enumerate(names) if plain(name) in INDEX_NAMES]
    first = next((n for n in range(len(names)) if n not in indices), 0)
    # A column that is not called a key is one only if it could name rows.
    unnamed = [first] if len(set(texts[first])) == len(texts[first]) and len(names) > 1 else []
    candidates = named or unnamed or indices
    found = {n: _samples(texts[n], plain(names[n]), keys) for n in candidates}
    key = max(found, key=lambda n: len(set(found[n][found[n] >= 0].tolist())), default=None)
    one_each = len(texts[0]) == keys.total
    in_order = one_each and (keys.ids is None or not (named or unnamed))
    covered = 0 if key is None else len(set(found[key].tolist()) - {tables.UNKNOWN})
    if key is not None and covered >= (len(keys.rows) if in_order else 1):
        notices += _coverage(path, texts[key], found[key], keys, noun)
        return key, found[key]
    if not in_order:
        ours = listing([str(name) for name in (keys.ids or keys.rows[:4].tolist())[:4]])
        theirs = listing(texts[first if key is None else key][:3])
        raise InputError(
            f"its keys ({theirs}...) name none of the {counted(keys.total, noun)} ({ours}...).",
            file=path,
            fix=f"Key it by id or file name, or give one row for each {noun}, in their order.",
        )
    order = f"the order of the {noun}s" if keys.ids is None else f"the order {listing(keys.ids, 3)}"
    message = f"{path} shares no ids with the {noun}s, so its rows were taken in {order}."
    notices.append(Notice("joined_by_order", message, suspect=bool(named or keys.ids)))
    sample = np.full(keys.total, tables.UNKNOWN)
    sample[keys.rows] = np.arange(len(keys.rows))
    return key if named or unnamed else None, sample


def _samples(column: list[str], heading: str, keys: SampleKeys) -> np.ndarray:
    if keys.ids is None or heading in ("row", *INDEX_NAMES):
        counts_from_one = set(column) == set(map(str, range(1, keys.total + 1)))
        rows = list(map(str, (keys.rows + counts_from_one).tolist()))
        return np.array(tables.positions_by_name(rows, column, tables.FILE_SPELLINGS[:1]))
    ids = tables.positions_by_name(list(map(str, keys.ids)), column, tables.ID_SPELLINGS)
    files = tables.positions_by_name(keys.files or [], column, tables.FILE_SPELLINGS)
    readings = [ids, files] if heading.endswith("id") else [files, ids]
    return np.array(max(readings, key=lambda found: sum(n >= 0 for n in found)))


def _coverage(
    path: str, column: list[str], sample: np.ndarray, keys: SampleKeys, noun: str
) -> list[Notice]:
    if (sample == tables.AMBIGUOUS).any():
        key = column[int(np.argmax(sample == tables.AMBIGUOUS))]
        raise InputError(
            f"'{key}' names several {noun}s.", file=path, fix="Use ids or whole paths."
        )
    if not len(absent := np.setdiff1d(np.arange(len(keys.rows)), sample)):
        return []
    names = [keys.name(n) for n in absent.tolist()]
    message = (
        f"{path} has no row for {counted(len(absent), noun)} ({listing(names, 3)}); such are in "
        f"the group {NO_VALUE}."
    )
    if len(strays := np.flatnonzero(sample < 0)):
        message += f" Its keys {listing([column[n] for n in strays], 3)} name no {noun}."
    return [Notice("unsliced_samples", message, suspect=True)]


def _groups(name: str, column: list[str], sample: np.ndarray, samples: int) -> list[Group]:
    """A sample with several rows is in each of their groups, as with tags."""
    members = defaultdict(list)
    for value, position in zip(column, sample.tolist(), strict=True):
        if position >= 0 and value:
            members[value].append(position)
    groups = [
        Group(name, value, np.unique(members[value])) for value in sorted(members, key=_order)
    ]
    rest = np.setdiff1d(np.arange(samples), [n for listed in members.values() for n in listed])
    return [*groups, Group(name, NO_VALUE, rest)] if len(rest) else groups


def _order(value: str) -> tuple[int, str]:
    return int(value) if value.isdecimal() and len(value) < 19 else 1 << 63, value
