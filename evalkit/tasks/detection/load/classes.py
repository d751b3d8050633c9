"""The table of the ground truth's classes: from --names or the objects, and through --class-map."""

import itertools
from collections import Counter
from collections.abc import Mapping

import numpy as np

from evalkit.errors import InputError, short_list
from evalkit.io.classes.mapping import ClassMap
from evalkit.io.classes.names import renaming_warnings
from evalkit.io.classes.table import Classes, refuse_possible_header
from evalkit.io.entries import MOST_CATEGORIES, CategoryEntry, classes_of
from evalkit.io.fields import Id
from evalkit.io.names import usual_spellings
from evalkit.tasks.detection.data.raw import RawAnnotations, id_column


def add_categories(truth: RawAnnotations, given: dict[int, str]) -> None:
    """From --names, from any names that the format found, or else from the objects."""
    own = {int(entry.id): str(entry.name) for entry in truth.categories}
    if truth.layout.classes == "name":
        _number_classes(truth, given, own)
        return
    if Classes.of(own).are_named:
        truth.warnings = [*truth.warnings, *renaming_warnings(own, given)]
    names, used = given or own, truth.category.values
    refuse_possible_header(names, used)
    ids: list[Id] = list(names) or [*used]
    if not ids:
        problem = "it has no objects, and so no classes."
        raise InputError(problem, file=truth.path, fix="Name them with --names.")
    if truth.layout.classes == "index" and not names and (last := int(max(used))) < MOST_CATEGORIES:
        ids = list(range(last + 1))
    truth.categories = [CategoryEntry(i, names.get(i) if isinstance(i, int) else None) for i in ids]


def _number_classes(truth: RawAnnotations, given: dict[int, str], own: dict[int, str]) -> None:
    """Classes that have only names get ids: those of --names or the file, else alphabetical."""
    used, declared = [str(value) for value in truth.category.values], given or own
    uses = Counter(
        dict(
            zip(used, np.bincount(truth.category.codes, minlength=len(used)).tolist(), strict=True)
        )
    )
    usual, warnings = usual_spellings(uses, f"the classes of {truth.path}", declared.values())
    unknown = sorted(set(usual.values()) - set(declared.values()))
    if given and unknown:
        fix = "Add them. If these are the model's names, pass them as --pred-names."
        raise InputError(
            f"--names lacks its classes {short_list(unknown)}.", file=truth.path, fix=fix
        )
    declared = declared | dict(enumerate(unknown, len(declared)))
    number = {name: n for n, name in declared.items()}
    truth.category = id_column(truth.category.codes, [number[usual[name]] for name in used], "")
    truth.categories = [CategoryEntry(n, name) for n, name in declared.items()]
    truth.warnings = [*truth.warnings, *warnings]


def mapped_categories(
    categories: list[CategoryEntry], class_map: ClassMap
) -> tuple[list[CategoryEntry], list[int]]:
    """The table after the map, and where each category went."""
    if not class_map:
        return categories, list(range(len(categories)))
    table = classes_of(categories)
    moved, positions = class_map.resolve(table).moved(table)
    named = zip(moved.ids, moved.names, strict=True)
    return [CategoryEntry(i, None if name == str(i) else name) for i, name in named], positions


def followed(labels: list[int], positions: list[int]) -> list[int]:
    """Positions in a table as those in the table that it was mapped to."""
    return [positions[n] if n >= 0 else n for n in labels]


def with_stray_classes(
    classes: Classes, strays: list[Id], name_of: Mapping[Id, str | None], first: int
) -> Classes:
    """The true classes, followed by those that only the predictions have.

    `strays` are the predictions' ids, which count from `first`.
    """
    if len(classes) + len(strays) > MOST_CATEGORIES:
        problem = f"the predictions have {len(strays):,} classes that the ground truth lacks."
        raise InputError(problem, fix="Check that their classes are not ids or scores.")
    ids = list(classes.ids)
    names = list(classes.names)
    taken = set(ids)
    unused = (n for n in itertools.count() if n not in taken)
    are_named = classes.are_named
    for stray in strays:
        new_id = stray - first if isinstance(stray, int) else stray
        if new_id in taken or (are_named and isinstance(new_id, str)):
            new_id = next(unused)
        taken.add(new_id)
        ids.append(new_id)
        names.append(name_of.get(stray) or str(stray) if are_named else str(new_id))
    return Classes(ids, names)
