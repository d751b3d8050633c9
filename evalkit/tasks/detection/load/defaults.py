"""What a pair of formats implies about the predictions, where the user has not said."""

from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.io.class_names import read_names
from evalkit.io.classes import refuse_possible_header
from evalkit.io.entries import CategoryEntry
from evalkit.tasks.detection.box_conventions import BoxConventions
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.formats.base import NEEDS_SIZES, InstanceReading
from evalkit.warning_codes import ReportWarning, make_warning


def conventions_for(
    truth: RawAnnotations,
    results: RawAnnotations,
    reading: InstanceReading,
    warnings: list[ReportWarning],
) -> BoxConventions:
    typed = reading.conventions
    if results.fixed_boxes and replace(typed, classes_from=None) != BoxConventions():
        raise InputError(
            "YOLO boxes have one form, so box options do not apply.",
            file=results.path,
            fix="Leave them out.",
        )
    if truth.nominal_sizes:
        if not (results.fixed_boxes or typed.normalized or typed.resized):
            raise InputError(
                "its labels are fractions, and no images were found to size them.",
                file=truth.path,
                fix=NEEDS_SIZES,
            )
        message = (
            f"No images were found for {truth.path}, so there are no figures by object size, and "
            "images without a label file are unknown. Pass --images FOLDER."
        )
        warnings.append(make_warning("no_image_sizes", message))
    if (
        reading.names and not truth.implied_ids
    ):  # the truth has its own, so they are the predictions'
        first = typed.classes_from or 0
        names = read_names(reading.names)
        refuse_possible_header(
            names, (i - first for i in results.category.values if isinstance(i, int))
        )
        results.categories = [CategoryEntry(n + first, name) for n, name in names.items()]
        typed = replace(typed, classes_from=None)
    classes_from = typed.classes_from
    numbered = all(isinstance(value, int) for value in results.category.values)
    if classes_from is None and not results.categories and numbered and len(results):
        classes_from = _first_class(truth, results, warnings)
    return replace(
        typed, box_format=typed.box_format or results.box_format, classes_from=classes_from
    )


def _first_class(
    truth: RawAnnotations, results: RawAnnotations, warnings: list[ReportWarning]
) -> int | None:
    ids = [entry.id for entry in truth.categories]
    counts_from_zero = set(ids) == set(range(len(ids)))
    first = results.classes_from
    if first is not None and counts_from_zero and not truth.named_classes:
        return None
    if first is None:
        if not (truth.classes_from == 0 or truth.named_classes) or not counts_from_zero:
            return None
        # Ultralytics counts from 1 since December 2024, and from 0 before.
        first = 0 if 0 in results.category.values else 1
    order = "in alphabetical order or that of --names" if truth.named_classes else "in id order"
    message = (
        f"The classes in {results.path} were taken to count the truth's from {first}, {order}. "
        "--classes-from says otherwise."
    )
    warnings.append(make_warning("classes_counted_from", message))
    return first
