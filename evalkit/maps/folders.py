"""Which files of a folder are its maps."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from evalkit.errors import InputError, short_list
from evalkit.io.files import names_under, unused_file_warnings
from evalkit.io.images.pairing import partners
from evalkit.io.names import bare_name
from evalkit.io.samples.repeats import first_occurrences
from evalkit.io.source import Source
from evalkit.maps.stored import LOSSY, MAP_ENDINGS, MapKind, StoredMap
from evalkit.warning_codes import ReportWarning

SAME_STORAGE_FIX = "Give two folders, or two tensor files."


class ListedMaps(NamedTuple):
    """The maps of one side, and warnings about the files that were left out."""

    maps: dict[str, StoredMap]  # by their paths within the folder, in sorted order
    warnings: list[ReportWarning]


def list_folder(
    folder: Source, kind: MapKind, suffix: str | None, with_jpegs: bool = False
) -> ListedMaps:
    """The maps in a folder, at any depth, whose names end in `suffix`.

    Photographs may lie beside masks. So JPEG files count only if there is nothing else, or
    `with_jpegs`.
    """
    names = [name for name in names_under(folder.path, MAP_ENDINGS) if _has_suffix(name, suffix)]
    used = _of_first_type(names, kind)
    unused = _of_other_images(names, used)
    if kind.may_be_jpeg and (with_jpegs or not used):
        used = sorted(used + [name for name in unused if _is_jpeg(name)])
        unused = [name for name in unused if not _is_jpeg(name)]
    if not used:
        ending = f" ending in {suffix}" if suffix else ""
        problem = f"it holds no {kind.files_wanted}{ending}."
        raise InputError(problem, file=folder.path, fix=kind.files_fix)
    maps = {name: StoredMap(folder, os.path.join(folder.path, name)) for name in used}
    reason = f"the {kind.name} in {folder} are of another type"
    fix = f"If they are {kind.name} too, save them all in one file type."
    return ListedMaps(maps, unused_file_warnings(unused, reason, fix))


def list_shards(
    folders: Sequence[Source], kind: MapKind, suffix: str | None, with_jpegs: bool = False
) -> ListedMaps:
    """One model's maps, which may be spread over several folders."""
    maps: dict[str, StoredMap] = {}
    names: list[str] = []
    warnings: list[ReportWarning] = []
    for folder in folders:
        if folder.kind != "folder":
            problem = "the ground truth is a folder, and this is not."
            raise InputError(problem, file=folder.path, fix=SAME_STORAGE_FIX)
        shard = list_folder(folder, kind, suffix, with_jpegs)
        repeated = [name for name in shard.maps if name in maps]
        if repeated and not kind.may_repeat:
            problem = f"{short_list(repeated)} are in an earlier folder too."
            fix = "Give each image once. To rank several models, pass --models."
            raise InputError(problem, file=folder.path, fix=fix)
        maps = shard.maps | maps  # the first of two files counts
        names += shard.maps
        warnings += shard.warnings
    _, repeat_warnings = first_occurrences(names, "image", len(folders))
    return ListedMaps({name: maps[name] for name in sorted(maps)}, warnings + repeat_warnings)


def without_extension(suffix: str) -> str:
    """The part of --truth-suffix or --pred-suffix that comes before any file type."""
    if suffix.lower().endswith(MAP_ENDINGS):
        return bare_name(suffix)
    return suffix


def _has_suffix(name: str, suffix: str | None) -> bool:
    """A suffix may leave the extension out. If it has one, it picks that type of file."""
    if not suffix or name.endswith(suffix):
        return True
    ending = without_extension(suffix)
    extension = suffix.removeprefix(ending).lower()
    return bare_name(name).endswith(ending) and name.lower().endswith(extension)


def _of_first_type(names: list[str], kind: MapKind) -> list[str]:
    for endings in kind.file_types:
        of_type = [name for name in names if name.lower().endswith(endings)]
        if of_type:
            return of_type
    return []


def _of_other_images(names: list[str], used: list[str]) -> list[str]:
    """The files that are neither a used map in another file type, nor the photograph of one."""
    if len(used) == len(names):
        return []
    stems = set(map(bare_name, used))
    others = [name for name in names if bare_name(name) not in stems]
    jpegs = list(filter(_is_jpeg, others))
    positions = partners(jpegs, used)
    photographs = {name for name, position in zip(jpegs, positions, strict=True) if position >= 0}
    return [name for name in others if name not in photographs]


def _is_jpeg(name: str) -> bool:
    return name.lower().endswith(LOSSY)
