"""Warnings about all the rows of a source together."""

import numpy as np

from evalkit.report.hashing import row_hashes
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.warning_codes import ReportWarning, make_warning

UPRIGHT_SHARE = 0.9  # a shape that fills less of the upright box around it is rotated
# With at least this many repeats, and this share of the rows, a run was saved twice.
SECOND_RUN_REPEATS = 3
SECOND_RUN_SHARE = 0.15
HASHED_NUMBERS = 2  # of a row, beside its image. Few other rows share those


def rotated_box_warnings(raw: RawAnnotations, corners: np.ndarray) -> list[ReportWarning]:
    """Warn if every box was made from a shape with four corners, and most of those are rotated.

    `corners` is (n, 4, 2), for the rows that have such a shape.
    """
    if len(corners) < len(raw):
        return []
    x1, y1 = (corners[:, 2] - corners[:, 0]).T
    x2, y2 = (corners[:, 3] - corners[:, 1]).T
    area = abs(x1 * y2 - x2 * y1) / 2  # half the cross product of the diagonals
    is_rotated = area < UPRIGHT_SHARE * raw.box[:, 2] * raw.box[:, 3]
    if 2 * is_rotated.sum() <= len(raw):
        return []
    message = (
        f"Every shape in {raw.path} has four corners, and most are rotated. The upright boxes "
        "around them would be scored, so even boxes that cross each other can match. If they are "
        "oriented boxes, pass --oriented."
    )
    return [make_warning("rotated_boxes", message)]


def repeated_row_warnings(raw: RawAnnotations) -> list[ReportWarning]:
    """Warn of exact duplicates, which arise when a tool appends to the files of an earlier run."""
    repeats = _repeats(raw)
    if not len(repeats):
        return []
    file, record = raw.place(int(repeats.min()))
    effect = "an object that cannot be found" if raw.is_truth else "a false positive"
    message = (
        f"{raw.path} repeats {len(repeats):,} of its {len(raw):,} entries exactly, first in "
        f"{file}, {record}. Each copy counts as {effect}. Delete them."
    )
    is_second_run = len(repeats) >= max(SECOND_RUN_REPEATS, SECOND_RUN_SHARE * len(raw))
    return [make_warning("repeated_rows", message, suspect=is_second_run)]


def _repeats(raw: RawAnnotations) -> np.ndarray:
    """The rows that equal an earlier one. Only those that share a hash are compared."""
    columns = [raw.image.codes, raw.category.codes]
    if raw.score is not None:
        columns.append(raw.score)
    shapes = raw.points or raw.numbers
    if shapes and (not shapes.values.size or np.ptp(shapes.length)):
        shapes = None  # they are no table of numbers
    if shapes:
        columns += list(shapes.values.reshape(len(raw), -1).T)
    if not shapes or not raw.boxless().all():
        columns += list(raw.box.T)
    hashes = row_hashes([columns[0], *columns[-HASHED_NUMBERS:]])
    ordered = np.sort(hashes)
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(shared):
        return np.zeros(0, np.int64)
    candidates = np.flatnonzero(shared.take(shared.searchsorted(hashes), mode="clip") == hashes)
    rows = np.column_stack([column[candidates] for column in columns])
    order = np.lexsort(rows.T)
    equals_previous = (rows[order[1:]] == rows[order[:-1]]).all(axis=1)
    return candidates[order[1:][equals_previous]]
