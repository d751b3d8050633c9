"""Which of the ground truth's classes each predicted category is."""

from collections.abc import Sequence
from typing import NamedTuple

from evalkit.errors import short_list, short_repr
from evalkit.io.classes.mapping import ClassMap
from evalkit.io.classes.table import Classes
from evalkit.io.entries import classes_of, positions_by_id
from evalkit.io.fields import Id
from evalkit.io.names import AMBIGUOUS, CLASS_SPELLINGS, UNKNOWN, positions_by_name
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.load.across_ranks import first_error
from evalkit.tasks.detection.load.classes import followed, with_stray_classes
from evalkit.tasks.detection.load.join.tables import TwoTables, names_in_table
from evalkit.tasks.detection.load.truth import GroundTruth
from evalkit.tasks.detection.load.unmatched import unmatched_ids
from evalkit.warning_codes import ReportWarning, make_warning


class ClassJoin(NamedTuple):
    """Where the predictions' category ids lie among the classes that are reported."""

    positions: list[int]  # for each distinct id; UNKNOWN if it has none
    classes: Classes  # the truth's, and then any that only the predictions have


def join_classes(
    truth: GroundTruth,
    preds: RawAnnotations,
    classes_from: int | None,
    class_map: ClassMap,
    warnings: list[ReportWarning],
) -> ClassJoin:
    """Join by --class-map, by --classes-from, by name or by id, in that order of preference."""
    ids = preds.category.values
    position_of = _by_class_map(truth, preds, classes_from, class_map)
    unmapped = [i for i in ids if i not in position_of]
    if unmapped:
        positions = _without_class_map(truth, preds, unmapped, classes_from, warnings)
        position_of.update(zip(unmapped, positions, strict=True))
    join = ClassJoin(followed([position_of[i] for i in ids], truth.merged), truth.classes)
    if UNKNOWN in join.positions and not truth.lists_classes:
        return _with_strays(join, preds, classes_from, warnings)
    return join


def positions_from(first: int, ids: Sequence[Id], classes: int) -> list[int]:
    """The positions of ids that count the truth's categories in id order, from `first`."""
    return [i - first if isinstance(i, int) and 0 <= i - first < classes else UNKNOWN for i in ids]


def _by_class_map(
    truth: GroundTruth, preds: RawAnnotations, classes_from: int | None, class_map: ClassMap
) -> dict[Id, int]:
    """The position among the truth's categories of each id that the map mentions."""
    if not class_map:
        return {}
    true_classes = classes_of(truth.categories)
    if preds.categories:
        pred_classes = classes_of(preds.categories)
    elif classes_from is not None:
        pred_classes = Classes([], [])
    else:
        pred_classes = true_classes
    resolved = class_map.resolve(pred_classes, true_classes)
    ids = preds.category.values
    positions = positions_by_id(truth.categories, [resolved(i) for i in ids])
    return {
        i: position
        for i, position in zip(ids, positions, strict=True)
        if class_map.rule or i in resolved.pairs
    }


def _without_class_map(
    truth: GroundTruth,
    preds: RawAnnotations,
    ids: list[Id],
    classes_from: int | None,
    warnings: list[ReportWarning],
) -> list[int]:
    """The position among the truth's categories of each of these ids."""
    if classes_from is not None:
        return positions_from(classes_from, ids, len(truth.categories))
    by_id = positions_by_id(truth.categories, ids)
    pred_names = names_in_table(preds.categories, ids, preds.path, "category")
    if not pred_names and UNKNOWN in by_id and all(isinstance(i, str) for i in ids):
        pred_names = [str(i) for i in ids]
    if not pred_names:
        return by_id
    truth_names = _names_to_join(truth)
    by_name = positions_by_name(truth_names, pred_names, CLASS_SPELLINGS)
    positions = TwoTables("categories", truth_names, pred_names, by_id, by_name).positions(warnings)
    if AMBIGUOUS in positions:
        n = positions.index(AMBIGUOUS)
        raise first_error(
            preds,
            preds.category.codes == preds.category.values.index(ids[n]),
            f"several categories in {truth.raw.path} are named {short_repr(pred_names[n])}.",
            "Give them different names, or use the truth's category ids.",
        )
    return positions


def _names_to_join(truth: GroundTruth) -> list[str | None]:
    """Each category's name, or None if it has no objects and one that has some shares the name.

    Roboflow declares such a parent category.
    """
    used_ids = set(truth.raw.category.values)
    used_names = {entry.name for entry in truth.categories if entry.id in used_ids}
    return [
        entry.name if entry.id in used_ids or entry.name not in used_names else None
        for entry in truth.categories
    ]


def _with_strays(
    join: ClassJoin, preds: RawAnnotations, classes_from: int | None, warnings: list[ReportWarning]
) -> ClassJoin:
    """The join, with the unknown classes added.

    A truth without a list of classes has no object of any other, so those detections are false.
    """
    strays = unmatched_ids(preds.category, join.positions)
    name_of = {entry.id: entry.name for entry in preds.categories}
    classes = with_stray_classes(join.classes, strays, name_of, classes_from or 0)
    message = (
        f"The ground truth has no objects of {short_list(classes.names[-len(strays) :])}, so those "
        f"detections in {preds.path} are false positives. To leave them out, name the classes to "
        "score with --classes."
    )
    warnings.append(make_warning("stray_classes", message))
    position_of_stray = {stray: n for n, stray in enumerate(strays, len(join.classes))}
    positions = list(map(position_of_stray.get, preds.category.values, join.positions))
    return ClassJoin(positions, classes)
