"""Checks of the boxes, areas and annotation ids that a source states."""

import numpy as np

from evalkit.errors import counted
from evalkit.tasks.detection.data.raw import LARGEST_COORDINATE, RawAnnotations
from evalkit.tasks.detection.settings.box_conventions import CORNER_FORMATS, BoxFormat
from evalkit.warning_codes import ReportWarning, make_warning

# If more than this share of the boxes have a negative size, they were read in the wrong format.
MISREAD_SHARE = 0.25
LEAST_BOX_AREA = 4  # in pixels. Beside a larger box, an area of 0 is a placeholder


def refuse_huge_boxes(raw: RawAnnotations) -> None:
    """Refuse a coordinate that is too large to compute with."""
    low = np.fmin.reduce(raw.box, axis=None, initial=0)  # fmin passes over the NaN of missing boxes
    high = np.fmax.reduce(raw.box, axis=None, initial=0)
    if max(-low, high) > LARGEST_COORDINATE:
        row = int((np.abs(raw.box) > LARGEST_COORDINATE).any(axis=1).argmax())
        problem = f"bbox {raw.box[row].tolist()} is too large for any image."
        raise raw.error(row, problem, "Find where the model or the export overflows.")


def refuse_negative_sizes(truth: RawAnnotations, box_format: BoxFormat | None) -> None:
    """Refuse a true box or area of negative size. `box_format` is how the boxes were read."""
    assert truth.area is not None
    is_negative = (truth.box[:, 2] < 0) | (truth.box[:, 3] < 0)
    if is_negative.any():
        row = int(is_negative.argmax())
        problem = (
            f"bbox {truth.box[row].tolist()} has a negative width or height "
            f"({counted(int(is_negative.sum()), 'such box')})."
        )
        raise truth.error(row, problem, _negative_size_fix(box_format, is_negative.mean()))
    if (truth.area < 0).any():
        row = int((truth.area < 0).argmax())
        problem = f"its area {truth.area[row]:g} is negative."
        raise truth.error(row, problem, "Correct it, or leave 'area' out to have it measured.")


def _negative_size_fix(box_format: BoxFormat | None, share: float) -> str:
    if box_format in CORNER_FORMATS and share > MISREAD_SHARE:
        return "They are read as corners. If they are not, pass --truth-box-format xywh or cxcywh."
    if box_format == "xywh":
        return "A box is [left, top, width, height]. Correct them by ordering their corners."
    return "Correct or delete those boxes: their corners are the wrong way round."


def drop_zero_areas(truth: RawAnnotations) -> list[ReportWarning]:
    """Treat an area of 0 beside a real box as missing, so that it is measured. Warn of those."""
    assert truth.area is not None
    is_placeholder = (truth.area == 0) & (truth.box[:, 2] * truth.box[:, 3] > LEAST_BOX_AREA)
    if not is_placeholder.any():
        return []
    truth.area = np.where(is_placeholder, np.nan, truth.area)
    objects = counted(int(is_placeholder.sum()), "object")
    return [make_warning("zero_areas", f"The area of {objects} is 0, and was measured anew.")]


def annotation_id_warnings(truth: RawAnnotations) -> list[ReportWarning]:
    """Warn of the ids that make pycocotools give another result."""
    if truth.annotation_ids is None:
        return []
    ids = np.sort(truth.annotation_ids)
    warnings = []
    if (ids == 0).any():
        message = (
            f"{truth.path} has an annotation with id 0. It is scored like any other; pycocotools "
            "never counts it as found, and can report less."
        )
        warnings.append(make_warning("annotation_id_zero", message))
    repeated = ids[1:][ids[1:] == ids[:-1]]
    if len(repeated):
        message = (
            f"{truth.path} repeats annotation ids ({counted(len(repeated), 'time')}, first "
            f"{repeated[0]}). Each annotation is scored; pycocotools mixes them up, and will "
            "differ."
        )
        warnings.append(make_warning("repeated_annotation_ids", message))
    return warnings
