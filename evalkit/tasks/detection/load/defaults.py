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
    results: RawAnnotations,
    options: DetectionOptions,
    warnings: list[ReportWarning],
) -> tuple[BoxConventions, ClassMap]:
    """It also gives the predictions a table of classes, where their names are known."""
    given, is_fixed = options.conventions, results.layout.boxes is None
    if is_fixed and replace(given, classes_from=None) != BoxConventions():
        problem = "its format fixes how boxes are written, so box options do not apply."
        raise InputError(problem, file=results.path, fix="Leave them out.")
    if not truth.raw.in_pixels and not (is_fixed or given.normalized or given.resized):
        problem = "its labels are fractions, and no images were found to size them."
        fix = f"{NEEDS_SIZES} If the predictions are fractions too, pass --normalized."
        raise InputError(problem, file=truth.raw.path, fix=fix)
    values, classes_from = results.category.values, given.classes_from
    if results.layout.classes == "name":
        results.categories = [CategoryEntry(name, str(name)) for name in values]
    # Beside a ground truth with its own table of classes, --names are the predictions'.
    if typed := options.pred_names or (options.names if truth.reader.declares_classes else None):
        if options.pred_names and results.layout.classes == "name":
            raise has_names_error(results.path)
        first, names, classes_from = classes_from or 0, read_names(typed), None
        refuse_possible_header(names, (i - first for i in values if isinstance(i, int)))
        results.categories = [CategoryEntry(n + first, name) for n, name in names.items()]
    if options.pred_names:
        _check_names(truth, results, options)
    class_map = options.class_map.pred
    if class_map and given.classes_from is not None and not typed:
        raise InputError("--classes-from and --class-map both number the classes.", fix="Pass one.")
    numbered = all(isinstance(value, int) for value in values)
    if (
        classes_from is None
        and not results.categories
        and numbered
        and results.total_rows()
        and not class_map.rule
    ):
        if _has_coco_ids(truth, results):
            class_map = replace(class_map, rule="coco91-to-80")
            message = (
                f"The classes in {results.path} were taken for COCO's 91 ids, as Ultralytics "
                "writes them."
            )
            warnings.append(make_warning("classes_counted_from", message, suspect=False))
        else:
            classes_from = _first_class(truth, results, warnings)
    box_format = given.box_format or results.layout.boxes
    return replace(given, box_format=box_format, classes_from=classes_from), class_map


def _check_names(truth: GroundTruth, results: RawAnnotations, options: DetectionOptions) -> None:
    """With --pred-names, no class falls back on its number."""
    true, own = (
        [c.name for c in truth.categories if c.name],
        [str(c.name) for c in results.categories],
    )
    if not options.class_map.pred and max(positions_by_name(true, own, CLASS_SPELLINGS)) < 0:
        raise no_common_name(own, true or ["it has only numbers"])
    if unnamed := sorted(
        set(results.category.values) - {c.id for c in results.categories}, key=id_order
    ):
        problem = f"--pred-names has no name for its classes {short_list(unnamed)}."
        raise InputError(
            problem, file=results.path, fix="If they count from 1, add --classes-from 1."
        )


def _has_coco_ids(truth: GroundTruth, results: RawAnnotations) -> bool:
    """Against COCO's 80 classes in YOLO's numbering, only its 91 ids go beyond 80."""
    names, ids = [entry.name for entry in truth.categories], results.category.values
    is_coco = len(names) == len(COCO_IDS) and (names[0], names[-1]) == ("person", "toothbrush")
    are_91 = set(ids) <= set(COCO_IDS) and max(map(int, ids)) > len(COCO_IDS)
    return is_coco and truth.categories[0].id == 0 and are_91


def _first_class(
    loaded: GroundTruth, results: RawAnnotations, warnings: list[ReportWarning]
) -> Literal[0, 1] | None:
    truth = loaded.raw
    ids = [entry.id for entry in truth.categories]
    counts_from_zero = set(ids) == set(range(len(ids)))
    first: Literal[0, 1] | None = 0 if results.layout.classes == "index" else None
    is_named = truth.layout.classes == "name"
    if first is not None and counts_from_zero and not is_named:
        return None
    if first is None:
        if truth.layout.classes == "id" or not counts_from_zero:
            return None
        # Ultralytics counts from 1 since December 2024, and from 0 before.
        first = 0 if 0 in results.category.values else 1
    is_guess = is_named and not loaded.lists_classes and len(ids) > 1
    message = (
        f"The class numbers in {results.path} are read as positions in the list of true classes, "
        f"starting at {first}"
    )
    if is_guess:
        message += (
            ". The ground truth has only names, and their alphabetical order is a guess. Give the "
            "model's names in its own order with --pred-names."
        )
    else:
        message += ". If that is wrong, pass --classes-from."
    warnings.append(make_warning("classes_counted_from", message, suspect=is_guess))
    return first
