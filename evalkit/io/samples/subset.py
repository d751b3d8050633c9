"""--only-images and --skip-images: lists of the images to score, and of those to leave out."""

import re
from collections.abc import Sequence

from evalkit.errors import InputError, short_list
from evalkit.io.fields import Id
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.io.keys import ID_KEYS, column_key
from evalkit.io.kinds import ARRAY_KINDS
from evalkit.io.samples.join import RowJoin
from evalkit.io.source import Source

FIX = "Give the ground truth's image ids or file names: one on each line, or as a JSON list."
VOC_LINE = re.compile(r"\S+ +(-1|0|1)")  # an image, and whether it holds one class


def chosen_images(
    only: Source | None, skip: Source | None, ids: Sequence[Id], file_names: Sequence[str | None]
) -> list[int] | None:
    """The ascending positions of the images to score. None if neither list is given."""
    if only is None and skip is None:
        return None
    chosen = list(range(len(ids)))
    if only is not None:
        chosen = listed_images(only, ids, file_names)
        if not chosen:
            raise InputError("it lists no images.", file=only.path, fix=FIX)
    if skip is not None:
        chosen = sorted(set(chosen).difference(listed_images(skip, ids, file_names)))
        if not chosen:
            raise InputError("it leaves no image to score.", file=skip.path, fix="Check the list.")
    return chosen


def listed_images(source: Source, ids: Sequence[Id], file_names: Sequence[str | None]) -> list[int]:
    """Their positions among the ground truth's images, ascending."""
    entries = _entries(source)
    are_file_names = all(entry.lower().endswith(IMAGE_SUFFIXES) for entry in entries)
    join = RowJoin(entries, ids, file_names, prefers_ids=not are_file_names)
    if strays := join.stray_keys():
        raise InputError(
            f"the ground truth has no single image for {len(strays):,} of its {len(join.keys):,} "
            f"entries ({short_list(strays, 3)}).",
            file=str(source),
            fix=FIX,
        )
    return sorted(set(join.position.tolist()))


def _entries(source: Source) -> list[str]:
    from evalkit.io.tensors import as_ids, load

    if source.kind in ARRAY_KINDS:
        loaded = load(source)
        entries = as_ids([*loaded] if isinstance(loaded, set | range) else loaded, source.path)
    elif source.kind == "text" and _has_one_on_each_line(source.head):
        lines = (line.strip(' "') for line in source.text().splitlines())
        entries = [line for line in lines if line and not line.startswith("#")]
        if all(map(VOC_LINE.fullmatch, entries)):
            entries = [entry.split()[0] for entry in entries]
        headers = [n for n, line in enumerate(entries) if column_key(line) in ID_KEYS]
        entries = entries[headers[0] + 1 :] if headers else entries
    else:
        entries = _from_table(source)
    return entries


def _has_one_on_each_line(head: str) -> bool:
    """Names may hold spaces. After a comment such as evalkit writes, they may hold anything."""
    first_line = head.partition("\n")[0]
    return not re.search(r"[,;\t]", first_line if first_line.startswith("# ") else head)


def _from_table(source: Source) -> list[str]:
    from evalkit.io.tables.reader import read_table

    table = read_table(source, frozenset(ID_KEYS))
    keys = list(map(column_key, table.names or ()))
    if named := [key for key in ID_KEYS if key in keys]:
        return list(map(str, table.columns[keys.index(named[0])].cells))
    if len(table.columns) > 1 and len(table.columns[0]) > 1:
        problem = "none of its columns is called image_id or file_name."
        raise InputError(problem, file=table.path, fix=FIX)
    return [str(cell) for column in table.columns for cell in column.cells]
