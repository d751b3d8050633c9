"""--class-map and --pred-names: from one numbering of the classes to another.

A task maps the truth's classes first, then the predictions' onto those, and then both together.
"""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from evalkit.errors import InputError, nearest
from evalkit.io.classes.presets import PRESETS
from evalkit.io.classes.table import Classes
from evalkit.io.fields import WHOLE_NUMBER, Id, id_order
from evalkit.io.keys import column_key
from evalkit.io.names import UNKNOWN
from evalkit.io.source import Source

FLAG = "--class-map"
FORM = "Give pairs such as 3=2,bus=car, a shift such as -1, a file of pairs, or a preset."
FROM_KEYS, TO_KEYS = ("from", "old", "source"), ("to", "new", "target")
SIDES = ("pred", "truth", "both")
NO_CLASS = -(1 << 40)  # what an id becomes that a preset has no counterpart for


class Renumbering(NamedTuple):
    """New ids for old. Negative ids mark unlabelled samples, and stay as they are."""

    pairs: Mapping[Id, Id] = {}
    shift: int = 0
    others: int | None = None  # what the ids become that are in no pair, if they do not stay
    new_names: Mapping[Id, str] = {}  # of the classes that a merge makes

    def __bool__(self) -> bool:
        """Whether it changes anything."""
        moves = any(old != new for old, new in self.pairs.items())
        return moves or bool(self.shift or self.new_names) or self.others is not None

    def __call__(self, old: Id) -> Id:
        if old in self.pairs:
            return self.pairs[old]
        if isinstance(old, str) or old < 0:
            return old
        return old + self.shift if self.others is None else self.others

    def reported(self, names: Mapping[int, str]) -> dict[int, str]:
        """--names without the classes that were merged away, and with the new ones."""
        gone = () if self.others is not None else self.pairs.keys() - self.pairs.values()
        kept = {n: name for n, name in names.items() if n not in gone}
        return kept and kept | {int(n): name for n, name in self.new_names.items()}

    def moved(self, classes: Classes) -> tuple[Classes, list[int]]:
        """A table whose names go with their classes, and where each class went; -1 for nowhere."""
        new_ids, names = [self(old) for old in classes.ids], dict[Id, str]()
        for old, new, name in zip(classes.ids, new_ids, classes.names, strict=True):
            if new != NO_CLASS and (old == new or new not in names):
                names[new] = str(new) if name == str(old) else name
        ids = sorted(names, key=id_order)
        position = {new: n for n, new in enumerate(ids)}
        table = Classes(ids, [self.new_names.get(new, names[new]) for new in ids])
        return table, [position.get(new, UNKNOWN) for new in new_ids]


class ClassMap(Struct, frozen=True):
    """What was typed for one side. Pairs apply at once, and a rule to the classes in no pair."""

    pairs: tuple[tuple[str, str], ...] = ()
    rule: str = ""  # a shift, or the name of a preset

    def __bool__(self) -> bool:
        return bool(self.pairs or self.rule)

    def resolve(self, own: Classes, targets: Classes | None = None) -> Renumbering:
        """`own` are the side's classes. Without other `targets`, a new name makes a new class."""
        preset = PRESETS.get(self.rule)
        pairs: dict[Id, Id] = dict(preset.pairs.items()) if preset else {}
        made: dict[str, Id] = {}
        typed: set[Id] = set()
        for source, target in self.pairs:
            old = _class_id(source, own)
            if old in typed:
                raise InputError(
                    f"{FLAG} maps '{source}' twice.", fix="Give each class one target."
                )
            typed.add(old)
            is_new = not WHOLE_NUMBER.fullmatch(target) and not own.has(target)
            if targets is None and is_new:
                pairs[old] = made.setdefault(target, old)
            else:
                pairs[old] = _class_id(target, own if targets is None else targets)
        others = None if preset is None else NO_CLASS if preset.others is None else preset.others
        shift = 0 if preset or not self.rule else int(self.rule)
        return Renumbering(pairs, shift, others, {n: name for name, n in made.items()})


class ClassMaps(NamedTuple):
    pred: ClassMap = ClassMap()
    truth: ClassMap = ClassMap()
    both: ClassMap = ClassMap()

    def __bool__(self) -> bool:
        return any(self)

    @property
    def words(self) -> list[str]:
        """Every class that a pair mentions, as it was typed."""
        return [word for side in self for pair in side.pairs for word in pair]


def _class_id(typed: str, classes: Classes) -> Id:
    """A number is an id, unless it is only a class's name."""
    if WHOLE_NUMBER.fullmatch(typed) and (int(typed) in classes.ids or typed not in classes.names):
        return int(typed)
    if not classes:
        problem = f"{FLAG} names the class '{typed}', and the classes have only numbers."
        raise InputError(problem, fix="Use numbers, or name them with --names or --pred-names.")
    return classes.ids[classes.find(typed, FLAG)]


def parse_class_maps(value: Any, flag: str, encoding: str | None = None) -> ClassMaps:
    if isinstance(value, Mapping):
        return ClassMaps(ClassMap(tuple((str(old), str(new)) for old, new in value.items())))
    maps = dict.fromkeys(SIDES, ClassMap())
    for text in map(str, [value] if isinstance(value, str) else value):
        side, _, rest = text.partition(":")
        side, text = (side, rest.strip()) if side in SIDES else ("pred", text.strip())
        is_file = "=" not in text and os.path.exists(text)
        items = _file_items(Source(text, encoding)) if is_file else text.split(",")
        for item in items:
            maps[side] = _with_item(maps[side], item.strip(), side)
    return ClassMaps(**maps)


def _with_item(earlier: ClassMap, item: str, side: str) -> ClassMap:
    source, _, target = (part.strip() for part in item.rpartition("="))
    if source and target:
        return replace(earlier, pairs=(*earlier.pairs, (source, target)))
    if item not in PRESETS and not re.fullmatch("[-+][0-9]{1,6}", item):
        raise InputError(f"{FLAG}: cannot read '{item}'.", fix=f"{FORM} {nearest(item, PRESETS)}")
    if earlier.rule:
        problem = f"{FLAG} has both {earlier.rule} and {item} for the side '{side}'."
        raise InputError(
            problem,
            fix="Give at most one shift or preset for the predictions, and one for the ground "
            "truth.",
        )
    return replace(earlier, rule=item)


def _file_items(source: Source) -> list[str]:
    """From a JSON object, lines of FROM=TO, or a table of two columns or with those headings."""
    from evalkit.io.tables.reader import read_table

    table = read_table(source, frozenset(FROM_KEYS + TO_KEYS))
    keys, columns = list(map(column_key, table.names or ())), [c.cells for c in table.columns]
    named = [n for wanted in (FROM_KEYS, TO_KEYS) for n, key in enumerate(keys) if key in wanted]
    if len(named) == 2:
        columns = [columns[n] for n in named]
    elif table.names and table.lines is not None:  # its first row only looked like a header
        columns = [[name, *cells] for name, cells in zip(table.names, columns, strict=True)]
    items = ["=".join(map(str, row)) for row in zip(*columns, strict=True)]
    if len(columns) > 2 or not items:
        fix = "Give two columns, called from and to."
        raise InputError("it is not a table of pairs.", file=source.path, fix=fix)
    return items
