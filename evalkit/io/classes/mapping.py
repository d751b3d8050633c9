"""--class-map: from one numbering of the classes to another.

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
FROM_KEYS = ("from", "old", "source")
TO_KEYS = ("to", "new", "target")
SIDES = ("pred", "truth", "both")
NO_CLASS = -(1 << 40)  # the new id of a class that has no counterpart


class Renumbering(NamedTuple):
    """New ids for old ones. Negative ids mark unlabelled samples, and stay as they are."""

    pairs: Mapping[Id, Id] = {}
    shift: int = 0
    others: int | None = None  # the new id of every class in no pair; None if they keep theirs
    new_names: Mapping[Id, str] = {}  # of the classes that a merge makes

    def __bool__(self) -> bool:
        """Whether it changes anything."""
        moves = any(old != new for old, new in self.pairs.items())
        return moves or bool(self.shift or self.new_names) or self.others is not None

    def __call__(self, old: Id) -> Id:
        """Return the new id of a class."""
        if old in self.pairs:
            return self.pairs[old]
        if isinstance(old, str) or old < 0:
            return old
        if self.others is not None:
            return self.others
        return old + self.shift

    def reported(self, names: Mapping[int, str]) -> dict[int, str]:
        """Return --names without the classes that were merged away, and with the new ones."""
        merged_away: set[Id] = set()
        if self.others is None:
            merged_away = self.pairs.keys() - self.pairs.values()
        kept = {n: name for n, name in names.items() if n not in merged_away}
        if not kept:
            return {}
        return kept | {int(n): name for n, name in self.new_names.items()}

    def moved(self, classes: Classes) -> tuple[Classes, list[int]]:
        """Return the renumbered table, and the position in it of each old class.

        Names move with their classes. The position is -1 for a class without a counterpart.
        """
        new_ids = [self(old) for old in classes.ids]
        names: dict[Id, str] = {}
        for old, new, name in zip(classes.ids, new_ids, classes.names, strict=True):
            # A merged class keeps the name of its target, or else that of its first part.
            if new != NO_CLASS and (old == new or new not in names):
                names[new] = str(new) if name == str(old) else name
        ids = sorted(names, key=id_order)
        position = {new: n for n, new in enumerate(ids)}
        table = Classes(ids, [self.new_names.get(new, names[new]) for new in ids])
        return table, [position.get(new, UNKNOWN) for new in new_ids]


class ClassMap(Struct, frozen=True):
    """What was typed for one side. All pairs apply at once; the rule applies to other classes."""

    pairs: tuple[tuple[str, str], ...] = ()
    rule: str = ""  # a shift, or the name of a preset

    def __bool__(self) -> bool:
        return bool(self.pairs or self.rule)

    def resolve(self, classes: Classes, targets: Classes | None = None) -> Renumbering:
        """Turn the typed names and numbers into ids.

        The left of a pair is one of `classes`, and the right is one of `targets`. Without
        `targets`, the right is one of `classes` too, or else the name of a new class.
        """
        by_rule = self._rule_renumbering()
        pairs: dict[Id, Id] = {}
        new_classes: dict[str, Id] = {}
        for source, target in self.pairs:
            old = _class_id(source, classes)
            if old in pairs:
                problem = f"{FLAG} maps '{source}' twice."
                raise InputError(problem, fix="Give each class one target.")
            if targets is not None:
                pairs[old] = _class_id(target, targets)
            elif WHOLE_NUMBER.fullmatch(target) or classes.has(target):
                pairs[old] = _class_id(target, classes)
            else:  # a new class takes the id of its first part
                pairs[old] = new_classes.setdefault(target, old)
        new_names = {class_id: name for name, class_id in new_classes.items()}
        return by_rule._replace(pairs={**by_rule.pairs, **pairs}, new_names=new_names)

    def _rule_renumbering(self) -> Renumbering:
        if not self.rule:
            return Renumbering()
        if self.rule not in PRESETS:
            return Renumbering(shift=int(self.rule))
        preset = PRESETS[self.rule]
        others = NO_CLASS if preset.others is None else preset.others
        return Renumbering(dict(preset.pairs.items()), others=others)


class ClassMaps(NamedTuple):
    """The value of --class-map: a map for the predictions, one for the truth, and one for both."""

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
    """Return the id of the typed class. A number is an id, unless it is only a class's name."""
    if WHOLE_NUMBER.fullmatch(typed) and (int(typed) in classes.ids or typed not in classes.names):
        return int(typed)
    if not classes:
        problem = f"{FLAG} names the class '{typed}', and the classes have only numbers."
        raise InputError(problem, fix="Use numbers, or name them with --names or --pred-names.")
    return classes.ids[classes.find(typed, FLAG)]


def parse_class_maps(value: Any, flag: str, encoding: str | None = None) -> ClassMaps:
    """Parse the option's value: a text, several texts, or a mapping of the predictions' classes."""
    if isinstance(value, Mapping):
        pairs = tuple((str(old), str(new)) for old, new in value.items())
        return ClassMaps(pred=ClassMap(pairs))
    maps = dict.fromkeys(SIDES, ClassMap())
    arguments = [value] if isinstance(value, str) else value
    for argument in arguments:
        side, text = _split_side(str(argument))
        if "=" not in text and os.path.exists(text):
            items = _file_items(Source(text, encoding))
        else:
            items = text.split(",")
        for item in items:
            maps[side] = _with_item(maps[side], item.strip(), side)
    return ClassMaps(**maps)


def _split_side(argument: str) -> tuple[str, str]:
    """Split off a prefix such as 'truth:'. Without one, the map is for the predictions."""
    prefix, _, rest = argument.partition(":")
    if prefix in SIDES:
        return prefix, rest.strip()
    return "pred", argument.strip()


def _with_item(earlier: ClassMap, item: str, side: str) -> ClassMap:
    """Add a pair, a shift or a preset to a side's map."""
    source, _, target = (part.strip() for part in item.rpartition("="))
    if source and target:
        return replace(earlier, pairs=(*earlier.pairs, (source, target)))
    if item not in PRESETS and not re.fullmatch("[-+][0-9]{1,6}", item):
        raise InputError(f"{FLAG}: cannot read '{item}'.", fix=f"{FORM} {nearest(item, PRESETS)}")
    if earlier.rule:
        raise InputError(
            f"{FLAG} has both {earlier.rule} and {item} for the side '{side}'.",
            fix="Give at most one shift or preset for the predictions, and one for the ground "
            "truth.",
        )
    return replace(earlier, rule=item)


def _file_items(source: Source) -> list[str]:
    """Read a file's pairs, each as FROM=TO.

    The file is a JSON object, lines of FROM=TO, a table of two columns, or a wider table with
    columns called from and to.
    """
    from evalkit.io.tables.reader import read_table

    table = read_table(source, frozenset(FROM_KEYS + TO_KEYS))
    keys = [column_key(name) for name in table.names or ()]
    columns = [column.cells for column in table.columns]
    named = [n for n, key in enumerate(keys) if key in FROM_KEYS]
    named += [n for n, key in enumerate(keys) if key in TO_KEYS]
    if len(named) == 2:
        columns = [columns[n] for n in named]
    elif table.names and table.lines is not None:  # its first row only looked like a header
        columns = [[name, *cells] for name, cells in zip(table.names, columns, strict=True)]
    items = ["=".join(map(str, row)) for row in zip(*columns, strict=True)]
    if len(columns) > 2 or not items:
        fix = "Give two columns, called from and to."
        raise InputError("it is not a table of pairs.", file=source.path, fix=fix)
    return items
