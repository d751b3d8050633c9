"""The records of JSON files as a table, with a column for each path that the user has named."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from evalkit.errors import InputError, short_list, short_repr
from evalkit.io.json_paths import ABSENT, follow, path_steps
from evalkit.io.source import Source
from evalkit.io.tables.table import DataTable
from evalkit.tasks.detection.data.raw import Origin
from evalkit.tasks.detection.formats.headings import (
    CLASS,
    CROWD,
    IMAGE,
    SCORE,
    heading_key,
)
from evalkit.tasks.detection.formats.suggestion import first_record
from evalkit.tasks.detection.settings.field_list import BOX_FORMS, FieldList

DEEPEST = 8  # of the nesting in which records are looked for
IMAGE_COLUMN = "filename"  # for the images that a file's name or an object's key gives
# Keys that are read without being named, as a table's headings are.
USUAL_KEYS = frozenset({*CLASS, *SCORE, *CROWD, "difficult"})
IMAGE_KEYS = frozenset(IMAGE) - {"id"}  # in a record, that is the object's own id


class _Group(NamedTuple):
    """A list of records, and the way to it."""

    records: list[Any]
    owners: tuple[dict[str, Any], ...]  # the objects that hold it, the nearest first
    key: str | None  # under which its nearest owner holds it


class JsonRecords:
    """A record is whatever has the first path of the box, at any depth.

    A path that a record lacks is looked up in the objects around it. Without a path or a usual key
    for the image, that is the file's name in a folder, and else the key of the list of records.
    """

    def __init__(self, fields: FieldList, source: Source) -> None:
        if not fields.box:
            raise InputError("JSON records need a path for each field of the box.", fix=BOX_FORMS)
        self._fields = fields
        self._source = source
        self._steps = {path: path_steps(path) for path in fields.path_of.values()}
        self._box_path = fields.path_of[fields.box[0]]
        self._columns: dict[str, list[Any]] = {path: [] for path in self._steps}
        self._rows = 0
        self._top_keys: set[str] = set()  # of the files that list their records
        self._listless: dict[str, dict[str, Any]] = {}  # the other files, with their content
        self.origins: list[Origin] = []
        self.listed_images: list[str] = []  # also those without records

    def add(self, file: Source, name: str) -> None:
        """Add the records of one file. `name` is its image, if it has only one."""
        document = file.json() if file.start or file.value is not None else []
        self.origins.append(Origin(self._rows, file.path, "record [{}]"))
        groups = list(self._groups(document, (), None, DEEPEST))
        if not any(group.records for group in groups):
            self._refuse_other_numbers(document, file.path)
        if isinstance(document, dict):
            if groups:
                self._top_keys.update(document)
            else:
                self._listless[file.path] = document
        keys = {group.key for group in groups if group.records}
        is_by_key = self._source.kind != "folder" and _holds_only_lists(document)
        if len(keys) > 1 and not is_by_key:
            problem = (
                f"it has such records under several keys: {short_list(sorted(map(str, keys)))}."
            )
            raise InputError(problem, file=file.path, fix="Keep only the list that is meant.")
        if self._source.kind == "folder" and "image" not in self._fields.names:
            self.listed_images.append(name)
        has_image_keys = is_by_key and len(document) > 1
        if not has_image_keys:
            self._refuse_unnamed_images(groups, file.path)
        for group in groups:
            image = group.key if has_image_keys and group.key else name
            if group.records:
                self._add_group(group, image, file.path)
            elif image != name:
                self.listed_images.append(image)
            else:
                self._list_empty_image(group)

    def table(self) -> DataTable:
        """A row for each record."""
        self._refuse_other_documents()
        if "image" not in self._fields.names:
            self._columns.setdefault(IMAGE_COLUMN, [])
        return DataTable.of(self._source.path, list(self._columns), self._columns.values())

    def _is_record(self, value: Any) -> bool:
        found = follow(value, self._steps[self._box_path])
        return found is not ABSENT and not isinstance(found, dict | list)

    def _is_lone_record(self, value: Any, owners: tuple[dict[str, Any], ...]) -> bool:
        """A file of one record, or one in place of a list, as converters from XML write it."""
        if not owners:
            return self._is_record(value)
        paths = (self._fields.path_of[field] for field in self._fields.box)
        has_box = all(follow(value, self._steps[path]) is not ABSENT for path in paths)
        return isinstance(value, dict) and has_box and self._is_record(value)

    def _groups(
        self, value: Any, owners: tuple[dict[str, Any], ...], key: str | None, depth: int
    ) -> Iterator[_Group]:
        if not depth or not isinstance(value, dict | list):
            return
        if self._is_lone_record(value, owners):
            yield _Group([value], owners, key)
        elif isinstance(value, dict):
            for name, item in value.items():
                yield from self._groups(item, (value, *owners), name, depth - 1)
        elif not value or any(map(self._is_record, value)):
            yield _Group(value, owners, key)
        else:
            for item in value:
                yield from self._groups(item, owners, key, depth - 1)

    def _add_group(self, group: _Group, image: str, path: str) -> None:
        cells = {name: self._values(group, name, path) for name in self._steps}
        first = group.records[0]
        for key in first if isinstance(first, dict) else ():
            if heading_key(key) in USUAL_KEYS and key not in cells:
                cells[key] = [record.get(key) for record in group.records]
        if "image" not in self._fields.names:
            cells[IMAGE_COLUMN] = self._images(group, image, path)
        for name in cells.keys() | self._columns.keys():
            column = self._columns.setdefault(name, [None] * self._rows)
            column += cells.get(name) or [None] * len(group.records)
        self._rows += len(group.records)

    def _images(self, group: _Group, image: str, path: str) -> list[Any]:
        key = self._image_key(group)
        return [image] * len(group.records) if key is None else self._values(group, key, path)

    def _image_key(self, group: _Group) -> str | None:
        """In one file, a usual key names the image. In a folder, the file's name does."""
        if self._source.kind == "folder":
            return None
        return _usual_image_key((*group.records[:1], *group.owners))

    def _refuse_unnamed_images(self, groups: list[_Group], path: str) -> None:
        """Several lists are several images, unless each list has a class of its own."""
        if "image" in self._fields.names:
            return
        unnamed = [group for group in groups if group.records and not self._image_key(group)]
        if len(unnamed) < 2 or all(map(self._shares_class, unnamed)):
            return
        first = unnamed[0]
        owner = first.owners[0] if first.owners else {}
        keys = [key for key, value in owner.items() if isinstance(value, str | int)]
        example = f" The keys beside the first list: {short_list(keys)}." if keys else ""
        raise InputError(
            f"it has {len(unnamed):,} lists of records, and no field says which image each is for.",
            file=path,
            fix="Name the image, as image=PATH; or the class, if each list has its own. Or save a "
            f"file for each image.{example}",
        )

    def _shares_class(self, group: _Group) -> bool:
        """Whether the class is written once, beside the list."""
        if "class" not in self._fields.names:
            return False
        return follow(group.records[0], self._steps[self._fields.path_of["class"]]) is ABSENT

    def _values(self, group: _Group, path: str, file: str) -> list[Any]:
        steps = self._steps.get(path, [path])
        values = [follow(record, steps) for record in group.records]
        if ABSENT not in values:
            return values
        shared = _in_owners(group, steps)
        if shared is not ABSENT and values.count(ABSENT) == len(values):
            return [shared] * len(values)
        position = values.index(ABSENT)
        raise InputError(
            f"it has no '{path}': it is {short_repr(group.records[position], 120)}.",
            file=file,
            record=f"record [{self._rows - self.origins[-1].first_row + position}]",
            fix="Correct that path, or the record.",
        )

    def _list_empty_image(self, group: _Group) -> None:
        path = self._fields.path_of.get("image") or self._image_key(group)
        if path is None:
            return
        image = _in_owners(group, self._steps.get(path, [path]))
        if isinstance(image, str | int):
            self.listed_images.append(str(image))

    def _refuse_other_numbers(self, document: Any, path: str) -> None:
        """A file without records is an empty image, unless it has records of another form."""
        record = first_record(document)
        if record is not None:
            problem = f"no record has '{self._box_path}'. The first is {short_repr(record, 160)}."
            raise InputError(problem, file=path, fix="Give each field's path within one record.")

    def _refuse_other_documents(self) -> None:
        """An empty list may be left out. But keys of its own make a file something else."""
        for path, document in self._listless.items():
            if not self._top_keys.issuperset(document):
                raise InputError(
                    f"it has no list of records. It is {short_repr(document, 160)}.",
                    file=path,
                    fix="If the step that wrote it failed, run that again. For an image without "
                    "objects, save an empty list.",
                )


def _usual_image_key(holders: tuple[Any, ...]) -> str | None:
    for holder in holders:
        for key in holder if isinstance(holder, dict) else ():
            if heading_key(key) in IMAGE_KEYS and isinstance(holder[key], str | int):
                return str(key)
    return None


def _in_owners(group: _Group, steps: list[str | int]) -> Any:
    found = (follow(owner, steps) for owner in group.owners)
    return next((value for value in found if value is not ABSENT), ABSENT)


def _holds_only_lists(document: Any) -> bool:
    return isinstance(document, dict) and all(isinstance(item, list) for item in document.values())
