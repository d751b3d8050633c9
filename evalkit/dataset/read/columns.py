"""What a column of a table says of each image: its split, or its group."""

import os
from collections.abc import Sequence

import numpy as np

from evalkit.analysis.samples import SampleKeys
from evalkit.analysis.slices.cells import cell_text, column_texts
from evalkit.analysis.slices.grouping import table_of
from evalkit.analysis.slices.keys import KEY_NAMES, KeyJoin
from evalkit.dataset.split import Split
from evalkit.errors import InputError, counted, nearest
from evalkit.io.keys import column_key
from evalkit.io.kinds import TABLE_KINDS
from evalkit.io.names import case_folded
from evalkit.io.source import Source

ImageValues = list[set[str]]  # an image may have several rows, and so several values


def read_groups(splits: Sequence[Split], column: str, table: Source | None) -> list[str]:
    """Return the group of every image, split after split. `table` is the value of --slices."""
    if table is not None:
        values = _values_in(table, [column], _keys_of_all(splits))
        if values is None:
            fix = nearest(column, _headings(table))
            raise InputError(f"it has no column '{column}'.", file=table.path, fix=fix)
    else:
        values = [of_image for split in splits for of_image in _own_groups(split, column)]
    files = [file for split in splits for file in split.files]
    misplaced = [file for file, groups in zip(files, values, strict=True) if len(groups) != 1]
    if misplaced:
        problem = (
            f"{column} is missing or not unique for {counted(len(misplaced), 'image')}, first "
            f"{misplaced[0]}."
        )
        raise InputError(
            problem, file="--groups", fix="Give each image of every split exactly one."
        )
    return [min(groups) for groups in values]


def values_in_own_table(split: Split, columns: Sequence[str]) -> ImageValues | None:
    """The values of the first of these columns. None if the ground truth has none of them."""
    if split.source.kind not in ("memory", *TABLE_KINDS):
        return None
    keys = SampleKeys(np.arange(len(split)), len(split), split.ids, split.files)
    return _values_in(split.source, columns, keys)


def _own_groups(split: Split, column: str) -> ImageValues:
    values = values_in_own_table(split, [column])
    if values is None:
        problem = f"the ground truth of {split.name} is no table with the column {column}."
        raise InputError(problem, file="--groups", fix="Give a table that has it as --slices FILE.")
    return values


def _keys_of_all(splits: Sequence[Split]) -> SampleKeys:
    """A picture goes by its path from the folder that holds all splits, since names may repeat."""
    ids = [image_id for split in splits for image_id in split.ids]
    files = [file for split in splits for file in split.files]
    paths = [os.path.abspath(path) for split in splits for path in split.paths if path]
    if len(paths) == len(files):
        root = os.path.commonpath([os.path.dirname(path) for path in paths])
        files = [os.path.relpath(path, root).replace(os.sep, "/") for path in paths]
    return SampleKeys(np.arange(len(ids)), len(ids), ids, files)


def _headings(source: Source) -> list[str]:
    table = table_of(source, frozenset(KEY_NAMES))
    return [cell_text(name) for name in table.names or ()] if table else []


def _values_in(source: Source, columns: Sequence[str], keys: SampleKeys) -> ImageValues | None:
    wanted = [column_key(column) for column in columns]
    table = table_of(source, frozenset([*KEY_NAMES, *wanted]))
    if table is None or not table.names:
        return None
    cells = {
        column_key(cell_text(name)): column
        for name, column in zip(table.names, table.columns, strict=True)
    }
    present = [key for key in wanted if key in cells]
    if not present:
        return None
    used = [key for n, key in enumerate(cells) if n == 0 or key in (*KEY_NAMES, present[0])]
    texts = {key: column_texts(cells[key].cells) for key in used}
    image_of_row = KeyJoin(table.path, texts, keys, "image").sample
    values: ImageValues = [set() for _ in keys.rows]
    for image, text in zip(image_of_row.tolist(), texts[present[0]], strict=True):
        if image >= 0 and text:
            values[image].add(case_folded(text))
    return values
