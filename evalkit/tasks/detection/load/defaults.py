"""What a pair of formats implies about the predictions, where the user has not said."""

from typing import Literal

from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.io.class_names import read_names
from evalkit.io.classes import refuse_possible_header
from evalkit.io.entries import CategoryEntry
from evalkit.tasks.detection.box_conventions import BoxConventions
from evalkit.tasks.detection.data.raw import NEEDS_SIZES, RawAnnotations
from evalkit.tasks.detection.load.truth import GroundTruth
from evalkit.tasks.detection.options import DetectionOptions
from evalkit.warning_codes import ReportWarning, make_warning


def conventions_for(
    truth: GroundTruth,
    results: RawAnnotations,
    options: DetectionOptions,
    warnings: list[ReportWarning],
) -> BoxConventions:
    """It also gives the predictions a table of classes, where their names are known."""
    given, is_fixed = options.conventions, results.layout.boxes is None
    if is_fixed and replace(given, classes_from=None) != BoxConventions():
        problem = "its boxes have one form, so box options do not apply."
        raise InputError(problem, file=results.path, fix="Leave them out.")
    if not truth.raw.in_pixels and not (is_fixed or given.normalized or given.resized):
        problem = "its labels are fractions, and no images were found to size them."
        raise InputError(problem, file=truth.raw.path, fix=NEEDS_SIZES)
    values, classes_from = results.category.values, given.classes_from
    if results.layout.classes == "name":
        results.categories = [CategoryEntry(name, str(name)) for name in values]
    if options.names and not truth.takes_names:  # then they are the predictions'
        first, names, classes_from = classes_from or 0, read_names(options.names), None
        refuse_possible_header(names, (i - first for i in values if isinstance(i, int)))
        results.categories = [CategoryEntry(n + first, name) for n, name in names.items()]
    numbered = all(isinstance(value, int) for value in values)
    if classes_from is None and not results.categories and numbered and len(results):
        classes_from = _first_class(truth.raw, results, warnings)
    return replace(
        given, box_format=given.box_format or results.layout.boxes, classes_from=classes_from
    )


def _first_class(
    truth: RawAnnotations, results: RawAnnotations, warnings: list[ReportWarning]
) -> Literal[0, 1] | None:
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
    order = "in alphabetical order or that of --names" if is_named else "in id order"
    message = (
        f"The classes in {results.path} were taken to count the truth's from {first}, {order}. "
        "--classes-from says otherwise."
    )
    warnings.append(make_warning("classes_counted_from", message))
    return first
