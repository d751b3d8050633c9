"""The tables of images and categories that a COCO file, or one like it, declares."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from msgspec import Struct

from evalkit.errors import InputError
from evalkit.io.classes.table import Classes
from evalkit.io.fields import Id, as_id, as_side, id_order, required
from evalkit.io.names import UNKNOWN

MOST_CATEGORIES = 50_000  # each takes 32 kB of precision curves


class ImageEntry(Struct, frozen=True, gc=False):
    """An image. A side of 0 means that its size is unknown."""

    id: Id
    name: str | None
    height: int = 0
    width: int = 0


class CategoryEntry(Struct, frozen=True, gc=False):
    """A class, as a file declares it."""

    id: Id
    name: str | None
    parent: str | None = None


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
    """The table of these classes. One without a name is called by its id."""
    return Classes([c.id for c in categories], [c.name or str(c.id) for c in categories])


def positions_by_id(entries: Sequence[Entry], ids: Iterable[Id]) -> list[int]:
    """Where each id stands among the entries, or UNKNOWN."""
    position = {entry.id: n for n, entry in enumerate(entries)}
    return [position.get(wanted, UNKNOWN) for wanted in ids]


def image_entry(item: Any) -> ImageEntry:
    """From a record of COCO's `images`."""
    image_id = as_id(required(item, "id"), "id")
    name = item.get("file_name")
    if not isinstance(name, str) or not name:
        name = None
    return ImageEntry(image_id, name, as_side(item.get("height")), as_side(item.get("width")))


def category_entry(item: Any) -> CategoryEntry:
    """From a record of COCO's `categories`."""
    category_id = as_id(required(item, "id"), "id")
    name = item.get("name")
    name = None if name in (None, "") else str(name)
    return CategoryEntry(category_id, name, str(item.get("supercategory")))
