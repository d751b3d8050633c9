"""One table for two models' classes: by name where both have names, and else by number.

Each side is given as a `Classes`. Where a file has only names, they are also the ids.
"""

import re
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from evalkit.analysis.agreement.outcomes import AgreementOutcomes
from evalkit.analysis.agreement.tables import side_by_side
from evalkit.analysis.misnumbering import cells_of_objects, numbering_warnings
from evalkit.errors import InputError, has_names_error, short_list
from evalkit.io.classes.mapping import NO_CLASS, ClassMap
from evalkit.io.classes.table import Classes
from evalkit.io.fields import Id
from evalkit.io.names import are_generic, class_keys
from evalkit.warning_codes import ReportWarning, make_warning


class SideClasses(NamedTuple):
    """The classes of one model, and the file that they are from."""

    table: Classes
    path: str
    is_complete: bool  # it has all of the model's classes, and not just those that occur

    @classmethod
    def of_names(
        cls, names: Sequence[str], path: str, *, is_complete: bool, in_order: bool
    ) -> "SideClasses":
        """From names alone. Names such as 3 and LABEL_3 give their numbers.

        `in_order` says that the names are in the model's order, which numbers any others.
        """
        ids: list[Id] = list(names)
        if all(names) and are_generic(names):
            ids = [int(re.sub(r"\D", "", name)) for name in names]
        if len(set(ids)) < len(ids) or (in_order and ids == list(names)):
            ids = list(range(len(names)))
        return cls(Classes(ids, list(names)), path, is_complete)

    @property
    def has_numbers(self) -> bool:
        """Whether every class has a number."""
        return all(isinstance(class_id, int) for class_id in self.table.ids)

    @property
    def has_names(self) -> bool:
        """Whether the names say more than the numbers do."""
        return not (self.has_numbers and are_generic(self.table.names))

    def named(self, names: dict[int, str], flag: str) -> "SideClasses":
        """The same classes, with the names that an option gives their numbers."""
        unnamed = [class_id for class_id in self.table.ids if class_id not in names]
        if unnamed:
            problem = f"{flag} has no name for its classes {short_list(unnamed)}."
            fix = "Give one name for each class, in the order of their numbers from 0."
            raise InputError(problem, file=self.path, fix=fix)
        ids = self.table.ids
        return self._replace(table=Classes(ids, [names[int(class_id)] for class_id in ids]))


class JoinedClasses(NamedTuple):
    """The reference's classes in their order, followed by those that only the other side has."""

    classes: Classes
    other_positions: np.ndarray  # of each of the other side's classes
    is_by_number: bool  # and no option has said that the numbers mean the same
    warnings: list[ReportWarning]


def join_side_classes(
    reference: SideClasses,
    other: SideClasses,
    names: dict[int, str],
    other_names: dict[int, str],
    class_map: ClassMap,
) -> JoinedClasses:
    """Join the two sides. The last three arguments are --names, --pred-names and --class-map."""
    # Names that --names gives to both sides only label their numbers.
    share_numbers = not (reference.has_names or other.has_names or other_names)
    if other_names:
        if not other.has_numbers:
            raise has_names_error(other.path)
        other = other.named(other_names, "--pred-names")
    if names:
        if reference.has_names and other.has_names:
            raise InputError("--names has no effect: both sides have names.", fix="Leave it out.")
        if not reference.has_names:
            reference = reference.named(names, "--names")
        if not other.has_names and not class_map:
            other = other.named(names, "--names")
    elif other_names and not reference.has_names:
        problem = "its classes have no names for --pred-names to be matched with."
        raise InputError(problem, file=reference.path, fix="Give them with --names.")

    is_by_name = reference.has_names and other.has_names and not share_numbers
    targets = _by_name(reference, other) if is_by_name else list(other.table.ids)
    if class_map:
        renumbering = class_map.resolve(other.table, reference.table)
        for position, class_id in enumerate(other.table.ids):
            if class_map.rule or class_id in renumbering.pairs:
                targets[position] = renumbering(class_id)
    elif reference.table and other.table:
        _refuse_unrelated(reference, other, targets, is_by_name)

    classes, positions = _union(reference, other, targets)
    warnings = _one_sided_warnings(reference, other, positions)
    return JoinedClasses(classes, positions, not (is_by_name or class_map), warnings)


def _by_name(reference: SideClasses, other: SideClasses) -> list[Id]:
    """The reference's id for each of the other side's classes, or NO_CLASS."""
    id_of_key = dict(zip(class_keys(reference.table.names), reference.table.ids, strict=True))
    return [id_of_key.get(key, NO_CLASS) for key in class_keys(other.table.names)]


def _refuse_unrelated(
    reference: SideClasses, other: SideClasses, targets: list[Id], is_by_name: bool
) -> None:
    """Refuse names beside numbers, and two lists of classes that have no name in common."""
    if not is_by_name and not (reference.has_numbers and other.has_numbers):
        named = other if reference.has_numbers else reference
        raise InputError(
            "it gives classes by name, and the other file gives them by number.",
            file=named.path,
            fix="List the names in the order of the numbers with --names.",
        )
    # Two models that list only what they predict may simply disagree on everything.
    are_lists = reference.is_complete and other.is_complete
    if is_by_name and are_lists and set(targets) == {NO_CLASS}:
        raise InputError(
            f"the two sides have no class in common: {reference.path} has "
            f"{short_list(reference.table.names, 3)}, and {other.path} has "
            f"{short_list(other.table.names, 3)}.",
            fix="Say how they belong together with --pred-names or --class-map.",
        )


def _union(
    reference: SideClasses, other: SideClasses, targets: list[Id]
) -> tuple[Classes, np.ndarray]:
    """The table of both sides' classes, and the position in it of each of the other side's."""
    ids = list(reference.table.ids)
    names = list(reference.table.names)
    position_of = {class_id: position for position, class_id in enumerate(ids)}
    taken = {*ids, *targets}
    unused_numbers = (number for number in count() if number not in taken)
    other_has_names = other.has_names
    takes_names = other_has_names and not reference.has_names
    positions = []
    for target, name in zip(targets, other.table.names, strict=True):
        if target == NO_CLASS:
            target = next(unused_numbers)
        elif not other_has_names:
            name = str(target)
        position = position_of.setdefault(target, len(ids))
        if position == len(ids):
            ids.append(target)
            names.append(name)
        elif takes_names:
            names[position] = name
        positions.append(position)
    return Classes(ids, names), np.array(positions, np.int64)


def _one_sided_warnings(
    reference: SideClasses, other: SideClasses, positions: np.ndarray
) -> list[ReportWarning]:
    """Name the classes that one side has and the other is known to lack."""
    shared = len(reference.table)
    only_reference = np.setdiff1d(np.arange(shared), positions).tolist()
    only_other = np.flatnonzero(positions >= shared).tolist()
    warnings = []
    for side, opposite, alone in (
        (reference, other, only_reference),
        (other, reference, only_other),
    ):
        if alone and opposite.is_complete:
            listed = short_list([side.table.names[position] for position in alone])
            message = (
                f"{opposite.path} lacks classes of {side.path}: {listed}. Decisions for them are "
                "disagreements. If they go by other names there, pass --class-map."
            )
            warnings.append(make_warning("one_sided_classes", message))
    return warnings


def numbering_doubts(outcomes: AgreementOutcomes) -> list[ReportWarning]:
    """A warning if classes that were joined by number agree far better under other numbers."""
    classes = outcomes.classes
    cells = cells_of_objects(side_by_side(outcomes), classes.ids)
    if cells is None or not len(cells.size):
        return []
    as_written = {int(class_id): class_id for class_id in classes.ids}
    return numbering_warnings(cells, f"{outcomes.unit}s", classes.by_id, written=as_written)
