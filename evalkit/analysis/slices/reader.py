"""A table that puts examples or images into groups: a key, then a column for each grouping."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.samples import SampleKeys, SliceGroup
from evalkit.analysis.slices.cells import cell_text, column_texts, count_distinct_tags, tags_of_rows
from evalkit.analysis.slices.grouping import Grouping, SampleTable
from evalkit.analysis.slices.keys import KEY_NAMES, KeyJoin
from evalkit.errors import InputError, counted, nearest, short_list
from evalkit.io.keys import INDEX_KEYS, column_key
from evalkit.io.tables.reader import read_table
from evalkit.io.tables.table import DataTable
from evalkit.warning_codes import ReportWarning, make_warning

MOST_VALUES = 1000  # the limit on the slices of one column, besides NO_VALUE
FEW_VALUES = 50  # a column with no more values than this makes slices, however short it is
NO_VALUE = "(none)"
FORM = "Give a table with a header, as image_id,camera and then 17,front."
MOST_DIGITS = 18  # a longer number is sorted as text
AFTER_ALL_NUMBERS = 10**MOST_DIGITS


def read_grouping(place: SampleTable, plan: AnalysisPlan, keys: SampleKeys, noun: str) -> Grouping:
    """Read the slices and the groups that the plan asks for. `noun` is what a sample is called."""
    table = read_table(place.source, frozenset(KEY_NAMES), header=True)
    names = _column_names(table)
    slice_columns = [_find_column(name, names, table.path) for name in plan.slice_by]
    group_column = _find_column(plan.groups, names, table.path) if plan.groups else None

    # Of a table that is also an input, only the keys and the columns asked for are read.
    cells = {}
    for name, column in zip(names, table.columns, strict=True):
        is_asked_for = name in slice_columns or name == group_column
        if plan.slices is not None or is_asked_for or column_key(name) in KEY_NAMES:
            cells[name] = column.cells
    in_order = place.in_order and len(table.columns[0]) == keys.total
    joined = _JoinedTable(table.path, cells, keys, noun, in_order)

    if not slice_columns and plan.slices is not None:
        slice_columns = joined.slicing_columns(group_column)
    slices = [group for name in slice_columns for group in joined.split_by(name)]
    if not slices and not group_column:
        problem = f"none of its columns ({short_list(names)}) puts the {noun}s into groups."
        raise InputError(problem, file=table.path, fix=f"{FORM} Put numbers into bins first.")
    _refuse_too_many(slices, table.path)

    groups = None
    if group_column:
        groups = _group_of_each_sample(joined.split_by(group_column), keys, noun)
    distinct_warnings = dict.fromkeys(joined.warnings)
    return Grouping(slices, groups, [*table.warnings, *distinct_warnings])


class _JoinedTable:
    """The columns of a table, with the sample that each row is about."""

    def __init__(
        self, path: str, cells: dict[str, list[Any]], keys: SampleKeys, noun: str, in_order: bool
    ) -> None:
        self.path = path
        self.cells = cells
        self.texts = {name: column_texts(column) for name, column in cells.items()}
        self.sample_count = len(keys.rows)
        self.key_column: str | None = None
        self.warnings: list[ReportWarning] = []
        if in_order:
            self.sample_of_row = keys.samples_of_rows()
        else:
            join = KeyJoin(path, self.texts, keys, noun)
            self.sample_of_row = join.sample
            self.key_column = join.column
            self.warnings.extend(join.warnings)

    def slicing_columns(self, group_column: str | None) -> list[str]:
        """The columns that are not keys, and have few enough distinct values to make slices."""
        chosen = []
        too_varied = []
        for name, cells in self.cells.items():
            if name in (self.key_column, group_column) or column_key(name) in INDEX_KEYS:
                continue
            value_count = count_distinct_tags(cells)
            if self._is_another_key(name, value_count):
                continue
            limit = min(max(FEW_VALUES, len(cells) // 2), MOST_VALUES)
            if value_count <= limit:
                chosen.append(name)
            else:
                too_varied.append(name)
        if too_varied:
            message = (
                f"No slices were made by {short_list(too_varied)}: too many values differ. "
                "Bin them."
            )
            self.warnings.append(make_warning("slice_column_left_out", message))
        return chosen

    def split_by(self, name: str) -> list[SliceGroup]:
        """A group for each value of a column, and `NO_VALUE` for the samples that have none.

        A sample with several rows, or with a list of tags, is in the group of each.
        """
        where = f"the column {name} of {self.path}"
        rows, warnings = tags_of_rows(self.cells[name], self.texts[name], where)
        self.warnings.extend(warnings)
        members = defaultdict(list)
        for tags, sample in zip(rows, self.sample_of_row.tolist(), strict=True):
            for tag in tags:
                if sample >= 0 and tag not in ("", NO_VALUE):
                    members[tag].append(sample)

        values = sorted(members, key=_numbers_first)
        groups = [SliceGroup(name, value, np.unique(members[value])) for value in values]
        tagged = [sample for samples in members.values() for sample in samples]
        untagged = np.setdiff1d(np.arange(self.sample_count), tagged)
        if len(untagged):
            groups.append(SliceGroup(name, NO_VALUE, untagged))
        return groups

    def _is_another_key(self, name: str, value_count: int) -> bool:
        """Whether a column is named like a key, and has a value for over half of the samples."""
        if column_key(name) not in KEY_NAMES:
            return False
        return 2 * value_count > len(set(self.sample_of_row.tolist()))


def _column_names(table: DataTable) -> list[str]:
    """The names of the columns. An empty table, or one that repeats a name, is refused."""
    names = [cell_text(name) for name in table.names or ()]
    if not names or not table.columns[0]:
        raise InputError("it has no named columns, or no rows.", file=table.path, fix=FORM)
    for name in names:
        if name and names.count(name) > 1:
            raise InputError(f"two columns are called '{name}'.", file=table.path, fix=FORM)
    return names


def _find_column(wanted: str, names: list[str], path: str) -> str:
    """The column with exactly this name, or else the first that spells it differently."""
    if wanted in names:
        return wanted
    for name in names:
        if column_key(name) == column_key(wanted):
            return name
    raise InputError(f"it has no column '{wanted}'.", file=path, fix=nearest(wanted, names))


def _refuse_too_many(slices: list[SliceGroup], path: str) -> None:
    for column, count in Counter(group.column for group in slices).items():
        if count > MOST_VALUES + 1:
            problem = f"{column} has over {MOST_VALUES:,} values, which is the limit for slices."
            raise InputError(problem, file=path, fix="Put them into bins.")


def _group_of_each_sample(groups: list[SliceGroup], keys: SampleKeys, noun: str) -> np.ndarray:
    """The number of each sample's group. Each must be in exactly one, of at least two groups."""
    named = [group for group in groups if group.value != NO_VALUE]
    members = np.concatenate([np.zeros(0, int), *(group.members for group in named)])
    memberships = np.bincount(members, minlength=len(keys.rows))
    misplaced = np.flatnonzero(memberships != 1)
    if len(misplaced):
        problem = (
            f"{groups[0].column} is missing or not unique for {counted(len(misplaced), noun)}, "
            f"first {keys.name(misplaced[0])}."
        )
        raise InputError(problem, file="--groups", fix=f"Give each {noun} exactly one.")
    if len(named) < 2:
        problem = f"all {noun}s have the same {groups[0].column}, so nothing can be resampled."
        raise InputError(problem, file="--groups", fix="Choose another column.")
    sizes = [len(group.members) for group in named]
    group_of_sample = np.zeros(len(keys.rows), np.int64)
    group_of_sample[members] = np.repeat(np.arange(len(named)), sizes)
    return group_of_sample


def _numbers_first(value: str) -> tuple[int, str]:
    """A sort key that puts whole numbers first, by size, and then the other texts."""
    if value.isdecimal() and len(value) <= MOST_DIGITS:
        return int(value), value
    return AFTER_ALL_NUMBERS, value
