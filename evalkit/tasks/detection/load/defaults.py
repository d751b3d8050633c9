"""What a pair of formats implies about the predictions, where the user has not said."""

from typing import Literal

from msgspec.structs import replace

from evalkit.errors import InputError, has_names_error, short_list
from evalkit.io.classes.indices import no_common_name
from evalkit.io.classes.mapping import ClassMap
from evalkit.io.classes.names import read_names
from evalkit.io.classes.presets import COCO_IDS
from evalkit.io.classes.table import refuse_possible_header
from evalkit.io.entries import CategoryEntry
from evalkit.io.fields import id_order
from evalkit.io.names import CLASS_SPELLINGS, positions_by_name
from evalkit.tasks.detection.data.raw import NEEDS_SIZES, RawAnnotations
from evalkit.tasks.detection.load.truth import GroundTruth
from evalkit.tasks.detection.settings.box_conventions import BoxConventions
from evalkit.tasks.detection.settings.options import DetectionOptions
from evalkit.warning_codes import ReportWarning, make_warning


def conventions_for(
    truth: GroundTruth,
    preds: RawAnnotations,
    options: DetectionOptions,
    warnings: list[ReportWarning],
) -> tuple[BoxConventions, ClassMap]:
    """How to read the predictions' boxes and classes: as the user says, or as the formats imply.

    This also gives the predictions a table of classes, where their names are known.
    """
    given = options.conventions
    _check_box_options(truth, preds, given)
    has_given_names = _add_class_names(truth, preds, options)
    classes_from = None if has_given_names else given.classes_from
    class_map = options.class_map.pred
    if class_map and classes_from is not None:
        raise InputError("--classes-from and --class-map both number the classes.", fix="Pass one.")
    if classes_from is None and not class_map.rule and _has_only_numbers(preds):
        if _has_coco_ids(truth, preds):
            class_map = replace(class_map, rule="coco91-to-80")
            message = (
                f"The classes in {preds.path} were taken for COCO's 91 ids, as Ultralytics "
                "writes them."
            )
            warnings.append(make_warning("classes_counted_from", message, suspect=False))
        else:
            classes_from = _first_class(truth, preds)
            if classes_from is not None:
                warnings.append(_counted_from_warning(truth, preds, classes_from))
    box_format = given.box_format or preds.layout.boxes
    return replace(given, box_format=box_format, classes_from=classes_from), class_map


def _check_box_options(truth: GroundTruth, preds: RawAnnotations, given: BoxConventions) -> None:
    is_fixed = preds.layout.boxes is None
    if is_fixed and given.describes_boxes:
        problem = "its format fixes how boxes are written, so box options do not apply."
        raise InputError(problem, file=preds.path, fix="Leave them out.")
    if not truth.raw.in_pixels and not (is_fixed or given.normalized or given.resized):
        problem = "its labels are fractions, and no images were found to size them."
        fix = f"{NEEDS_SIZES} If the predictions are fractions too, pass --normalized."
        raise InputError(problem, file=truth.raw.path, fix=fix)


def _add_class_names(truth: GroundTruth, preds: RawAnnotations, options: DetectionOptions) -> bool:
    """Set `preds.categories` from the names that are known, and say whether an option gave them."""
    ids = preds.category.values
    if preds.layout.classes == "name":
        if options.pred_names:
            raise has_names_error(preds.path)
        preds.categories = [CategoryEntry(name, str(name)) for name in ids]
    given_names = options.pred_names
    if not given_names and truth.reader.declares_classes:
        given_names = options.names  # such a ground truth needs none, so they are the predictions'
    if not given_names:
        return False
    names = read_names(given_names)
    first = options.conventions.classes_from or 0
    refuse_possible_header(names, (i - first for i in ids if isinstance(i, int)))
    preds.categories = [CategoryEntry(n + first, name) for n, name in names.items()]
    if options.pred_names:
        _check_pred_names(truth, preds, options)
    return True


def _check_pred_names(truth: GroundTruth, preds: RawAnnotations, options: DetectionOptions) -> None:
    """With --pred-names, no class falls back on its number."""
    truth_names = [entry.name for entry in truth.categories if entry.name]
    pred_names = [str(entry.name) for entry in preds.categories]
    if not options.class_map.pred:
        positions = positions_by_name(truth_names, pred_names, CLASS_SPELLINGS)
        if max(positions) < 0:
            raise no_common_name(pred_names, truth_names or ["it has only numbers"])
    unnamed = set(preds.category.values) - {entry.id for entry in preds.categories}
    if unnamed:
        listed = short_list(sorted(unnamed, key=id_order))
        problem = f"--pred-names has no name for its classes {listed}."
        fix = "If they count from 1, add --classes-from 1."
        raise InputError(problem, file=preds.path, fix=fix)


def _has_only_numbers(preds: RawAnnotations) -> bool:
    """Whether there are detections, and nothing but a number says what their classes are."""
    if preds.categories or not preds.total_rows():
        return False
    return all(isinstance(value, int) for value in preds.category.values)


def _has_coco_ids(truth: GroundTruth, preds: RawAnnotations) -> bool:
    """Whether the truth has COCO's 80 classes counted from 0, and the predictions its 91 ids."""
    categories = truth.categories
    if len(categories) != len(COCO_IDS) or categories[0].id != 0:
        return False
    if (categories[0].name, categories[-1].name) != ("person", "toothbrush"):
        return False
    ids = preds.category.values
    return set(ids) <= set(COCO_IDS) and max(map(int, ids)) > len(COCO_IDS)


def _first_class(truth: GroundTruth, preds: RawAnnotations) -> Literal[0, 1] | None:
    """The number of the first true class in the predictions, or None if they use its ids."""
    truth_layout = truth.raw.layout.classes
    ids = [entry.id for entry in truth.raw.categories]
    counts_from_zero = set(ids) == set(range(len(ids)))
    if preds.layout.classes == "index":
        are_the_ids = counts_from_zero and truth_layout != "name"
        return None if are_the_ids else 0
    if truth_layout == "id" or not counts_from_zero:
        return None
    # Ultralytics counts from 1 since December 2024, and from 0 before.
    return 0 if 0 in preds.category.values else 1


def _counted_from_warning(truth: GroundTruth, preds: RawAnnotations, first: int) -> ReportWarning:
    has_only_names = truth.raw.layout.classes == "name" and not truth.lists_classes
    is_guess = has_only_names and len(truth.raw.categories) > 1
    message = (
        f"The class numbers in {preds.path} are read as positions in the list of true classes, "
        f"starting at {first}."
    )
    if is_guess:
        message += (
            " The ground truth has only names, and their alphabetical order is a guess. Give the "
            "model's names in its own order with --pred-names."
        )
    else:
        message += " If that is wrong, pass --classes-from."
    return make_warning("classes_counted_from", message, suspect=is_guess)
