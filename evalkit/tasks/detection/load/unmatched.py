"""Rows whose image or class the ground truth's tables lack.

`positions` has the position in such a table of each distinct id, or a negative number.
"""

from collections.abc import Sequence

from evalkit.errors import counted, short_list
from evalkit.io.fields import Id, id_order
from evalkit.io.names import UNKNOWN
from evalkit.tasks.detection.data.raw import IdColumn, RawAnnotations
from evalkit.tasks.detection.data.tallies import add_up
from evalkit.warning_codes import ReportWarning, make_warning


def unmatched_ids(column: IdColumn, positions: list[int]) -> list[Id]:
    """The ids that have no position, in id order."""
    ids = [value for value, n in zip(column.values, positions, strict=True) if n < 0]
    return sorted(ids, key=id_order)


def unknown_image_warnings(raw: RawAnnotations, positions: list[int]) -> list[ReportWarning]:
    """Warn of the rows that are left out because their image is not listed."""
    if UNKNOWN not in positions:
        return []
    rows = _counted_rows(raw, raw.image, positions)
    ids = unmatched_ids(raw.image, positions)
    if raw.is_truth:
        message = _message(raw, rows, "images", ids, "list the images to score with --only-images")
        return [make_warning("unlisted_images", message, suspect=True)]
    message = _message(raw, rows, "images", ids, "fix the ids")
    return [make_warning("unknown_images", message, suspect=False)]


def unknown_class_warnings(raw: RawAnnotations, positions: list[int]) -> list[ReportWarning]:
    """Warn of the rows that are left out because their category is not declared."""
    if UNKNOWN not in positions:
        return []
    rows = _counted_rows(raw, raw.category, positions)
    with_name = {
        entry.id: f"{entry.id} ({entry.name})"
        for entry in raw.categories
        if entry.name not in (None, str(entry.id))
    }
    ids = [with_name.get(i, i) for i in unmatched_ids(raw.category, positions)]
    message = _message(raw, rows, "categories", ids, "match them with --pred-names or --class-map")
    return [make_warning("undeclared_category", message, suspect=raw.is_truth)]


def _counted_rows(raw: RawAnnotations, column: IdColumn, positions: list[int]) -> str:
    local_count = int((column.mapped(positions) < 0).sum())
    return counted(add_up(raw.ranks, "left out", local_count), raw.noun)


def _message(raw: RawAnnotations, rows: str, table: str, ids: Sequence[Id], fix: str) -> str:
    return (
        f"{rows} of {raw.path} cannot be scored: the ground truth's {table} do not include "
        f"{short_list(ids, 8)}. Declare them there, or {fix}."
    )
