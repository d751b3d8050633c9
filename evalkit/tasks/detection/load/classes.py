"""The table of the ground truth's classes: from --names or the objects, and through --class-map."""

import itertools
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
    """Give the truth a table of classes, if its format declares none.

    The names are the `given` ones of --names, else any that the format came across, such as those
    of a data.yaml. Without either, the classes are those that the objects have.
    """
    from_format = {int(entry.id): str(entry.name) for entry in truth.categories}
    if truth.layout.classes == "name":
        _number_classes(truth, given, from_format)
        return
    if Classes.of(from_format).are_named:
        truth.warnings = [*truth.warnings, *renaming_warnings(from_format, given)]
    names = given or from_format
    used = truth.category.values
    refuse_possible_header(names, used)
    ids: list[Id] = list(names) or [*used]
    if not ids:
        problem = "it has no objects, and so no classes."
        raise InputError(problem, file=truth.path, fix="Name them with --names.")
    if truth.layout.classes == "index" and not names and int(max(used)) < MOST_CATEGORIES:
        ids = list(range(int(max(used)) + 1))  # also the indices that no object has
    truth.categories = [CategoryEntry(i, names.get(i) if isinstance(i, int) else None) for i in ids]


def _number_classes(
    truth: RawAnnotations, given: dict[int, str], from_format: dict[int, str]
) -> None:
    """Classes that have only names get ids: those of --names or the file, else alphabetical."""
    declared = given or from_format
    used = [str(value) for value in truth.category.values]
    object_counts = np.bincount(truth.category.codes, minlength=len(used)).tolist()
    uses = dict(zip(used, object_counts, strict=True))
    usual, warnings = usual_spellings(uses, f"the classes of {truth.path}", declared.values())
    undeclared = sorted(set(usual.values()) - set(declared.values()))
    if given and undeclared:
        problem = f"--names lacks its classes {short_list(undeclared)}."
        fix = "Add them. If these are the model's names, pass them as --pred-names."
        raise InputError(problem, file=truth.path, fix=fix)
    names = declared | dict(enumerate(undeclared, len(declared)))
    id_of = {name: class_id for class_id, name in names.items()}
    truth.category = id_column(truth.category.codes, [id_of[usual[name]] for name in used], "")
    truth.categories = [CategoryEntry(class_id, name) for class_id, name in names.items()]
    truth.warnings = [*truth.warnings, *warnings]


def mapped_categories(
    categories: list[CategoryEntry], class_map: ClassMap
) -> tuple[list[CategoryEntry], list[int]]:
    """The table after the map, and the position in it of each of the `categories`."""
    if not class_map:
        return categories, list(range(len(categories)))
    table = classes_of(categories)
    moved, positions = class_map.resolve(table).moved(table)
    named = zip(moved.ids, moved.names, strict=True)
    return [CategoryEntry(i, None if name == str(i) else name) for i, name in named], positions


def followed(labels: list[int], positions: list[int]) -> list[int]:
    """The labels after their table has been mapped to these positions. Negative ones stay."""
    return [positions[label] if label >= 0 else label for label in labels]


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
        if are_named:
            names.append(name_of.get(stray) or str(stray))
        else:
            names.append(str(new_id))
    return Classes(ids, names)
