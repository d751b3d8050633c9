"""The value of --fields and --truth-fields: where each field of an object is written."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from evalkit.errors import InputError, nearest
from evalkit.options.values import as_list
from evalkit.tasks.detection.settings.box_conventions import BoxFormat

SKIPPED = "_"
BOX_FIELDS: dict[tuple[str, ...], BoxFormat] = {
    ("x", "y", "w", "h"): "xywh",
    ("xmin", "ymin", "w", "h"): "xywh",
    ("xmin", "ymin", "xmax", "ymax"): "xyxy",
    ("x", "y", "xmax", "ymax"): "xyxy",
    ("cx", "cy", "w", "h"): "cxcywh",
}
COORDINATES = ("x", "y", "w", "h", "cx", "cy", "xmin", "ymin", "xmax", "ymax")
FIELDS = ("image", "class", "score", *COORDINATES, "angle")
BOX_FORMS = "A box is x,y,w,h or cx,cy,w,h or xmin,ymin,xmax,ymax."
FORMS = (
    "List the columns in order, as x,y,w,h,score,class,_; or pair each field with a column or a "
    "path, as xmin=left,class=label."
)


class FieldList(Struct, frozen=True):
    """Either the columns of a line in order, or a column or path for each field."""

    names: tuple[str, ...]  # SKIPPED for a column that is not read
    paths: tuple[str, ...] = ()  # of each name; empty if they are in order

    def __str__(self) -> str:
        if not self.paths:
            return ",".join(self.names)
        return ",".join(f"{name}={path}" for name, path in self.path_of.items())

    @property
    def path_of(self) -> dict[str, str]:
        """The path of each field. Of fields in order, it is their position in a list."""
        paths = self.paths or [f"[{position}]" for position in range(len(self.names))]
        return {name: path for name, path in zip(self.names, paths, strict=True) if name != SKIPPED}

    @property
    def box(self) -> tuple[str, ...]:
        """The four fields of the box, as a key of BOX_FIELDS. Empty if they are not a whole box."""
        coordinates = set(self.names) & set(COORDINATES)
        return next((fields for fields in BOX_FIELDS if set(fields) == coordinates), ())


def parse_fields(value: Any, flag: str) -> FieldList:
    """From text, from a list of fields, or from a mapping of fields to paths."""
    if isinstance(value, Mapping):
        items = [f"{name}={path}" for name, path in value.items()]
    else:
        items = [item for part in as_list(value) for item in str(part).split(",") if item.strip()]
    pairs = [item.partition("=") for item in items]
    names = tuple(name.strip().lower() for name, _, _ in pairs)
    paths = tuple(path.strip() for _, _, path in pairs if path.strip())
    if len(paths) not in (0, len(names)):
        raise InputError(f"{flag}: only some of its fields have a column.", fix=FORMS)
    for name in names:
        if name not in (*FIELDS, SKIPPED):
            raise InputError(f"{flag}: there is no field '{name}'.", fix=nearest(name, FIELDS))
        if name != SKIPPED and names.count(name) > 1:
            raise InputError(f"{flag} has '{name}' twice.", fix="Write _ for a column to skip.")
    fields = FieldList(names, paths)
    needs_box = not paths or set(names) & {*COORDINATES, "angle"}
    if needs_box and not fields.box:
        raise InputError(f"{flag} does not name one whole box.", fix=BOX_FORMS)
    if "angle" in names and BOX_FIELDS[fields.box] != "cxcywh":
        problem = f"{flag}: a box with an angle turns about its centre."
        raise InputError(problem, fix="Name it as cx,cy,w,h,angle.")
    return fields
