"""The images and categories that a file declares, and finding them by id or by name."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from msgspec import Struct

from evalkit.errors import InputError
from evalkit.io.classes import Classes, Id, id_order

AMBIGUOUS = -2
UNKNOWN = -1
MOST_CATEGORIES = 50_000  # each takes 32 kB of precision curves


class ImageEntry(Struct, frozen=True, gc=False):
    id: Id
    name: str | None
    height: int = 0
    width: int = 0
    negative: Any = None  # LVIS's lists of category ids, unchecked
    partial: Any = None


class CategoryEntry(Struct, frozen=True, gc=False):
    id: Id
    name: str | None
    parent: str | None = None
    frequency: Any = None


Entry = TypeVar("Entry", ImageEntry, CategoryEntry)


def in_id_order(entries: list[Entry], path: str, noun: str) -> list[Entry]:
    """Numbers ascending, then text. An entry that is merely repeated counts once."""
    by_id: dict[Id, Entry] = {}
    for entry in entries:
        if by_id.setdefault(entry.id, entry) != entry:
            raise InputError(
                f"{noun} id {entry.id!r} is declared twice, differently "
                f"({by_id[entry.id].name!r} and {entry.name!r}).",
                file=path,
                fix="Give each its own id. This is common after merging data sets.",
            )
    return [by_id[key] for key in sorted(by_id, key=id_order)]


def classes_of(categories: Sequence[CategoryEntry]) -> Classes:
    return Classes([c.id for c in categories], [c.name or str(c.id) for c in categories])


def positions_by_id(entries: Sequence[Entry], ids: Iterable[Id]) -> list[int]:
    position = {entry.id: n for n, entry in enumerate(entries)}
    return [position.get(wanted, UNKNOWN) for wanted in ids]


def base_name(name: str) -> str:
    return _composed(name).replace("\\", "/").rpartition("/")[2]


def stem(name: str) -> str:
    base = base_name(name)
    return base.rpartition(".")[0] or base


def _unpadded(name: str) -> str:
    """Ultralytics writes a stem such as 000139 as the number 139."""
    return name.lstrip("0") or "0" if name.isdecimal() else name


def _folded(name: str) -> str:
    return _composed(name).strip().casefold()


def _composed(name: str) -> str:
    """macOS spells accents in file names as two characters."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def _same(name: str) -> str:
    return name


# Ways to spell (a declared name, a wanted name), the strictest first.
Spelling = tuple[Callable[[str], str], Callable[[str], str]]
FILE_SPELLINGS: list[Spelling] = [
    (_same, _same),
    (base_name, base_name),
    (stem, _same),
    (stem, stem),
    (lambda name: _unpadded(stem(name)), _unpadded),
    (lambda name: _unpadded(stem(name)), lambda name: _unpadded(stem(name))),
]
ID_SPELLINGS: list[Spelling] = [*FILE_SPELLINGS[:3], (_same, stem), *FILE_SPELLINGS[3:]]
CLASS_SPELLINGS: list[Spelling] = [
    (_same, _same),
    (_folded, _folded),
]


def positions_by_name(
    declared: Sequence[str | None], wanted: Sequence[str | None], spellings: list[Spelling]
) -> list[int]:
    """Where each wanted name is declared, by the strictest spelling that finds it."""
    found = [UNKNOWN] * len(wanted)
    for spell_declared, spell_wanted in spellings:
        if UNKNOWN not in found:
            break
        position: dict[str, int] = {}
        for n, name in enumerate(declared):
            if name is not None:
                key = spell_declared(name)
                position[key] = AMBIGUOUS if key in position else n
        for n, name in enumerate(wanted):
            if found[n] == UNKNOWN and name is not None:
                found[n] = position.get(spell_wanted(name), UNKNOWN)
    return found
