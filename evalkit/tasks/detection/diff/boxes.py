"""Bringing two models' boxes into one format and one unit, and signs that they are not."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.tasks.detection.data.instances import Images
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.diff.options import DetectionDiffOptions
from evalkit.tasks.detection.load.values import MISREAD_SHARE
from evalkit.tasks.detection.settings.box_conventions import BoxConventions, BoxFormat, to_xywh
from evalkit.warning_codes import ReportWarning, make_warning

LEAST_BOXES = 12  # away from the corner, for their shape to show how they are written
# In a small box the near corner comes close to the far one, and never passes it. Sizes that are
# merely large keep their distance.
CLOSE_RATIO = 0.75
CLOSE_SHARE = 0.25
LARGEST_FRACTION = 2  # a box may leave its image


def box_formats(
    reference: RawAnnotations, other: RawAnnotations, options: DetectionDiffOptions
) -> tuple[BoxFormat | None, BoxFormat | None]:
    """How each side's boxes are read. None is for a file format that allows only one way.

    --box-format is for both sides, unless the reference is another kind of file or cannot be so.
    """
    if options.reference_box_format and reference.layout.boxes is None:
        raise _fixed_format_error(reference, "--reference-box-format")
    if options.box_format and other.layout.boxes is None:
        raise _fixed_format_error(other, "--box-format")
    reference_format = options.reference_box_format or reference.layout.boxes
    is_alike = reference.layout.boxes == other.layout.boxes
    is_for_both = options.box_format and is_alike and not options.reference_box_format
    if is_for_both and not _has_negative_sizes(reference.box, options.box_format):
        reference_format = options.box_format
    return reference_format, options.box_format or other.layout.boxes


def _fixed_format_error(raw: RawAnnotations, flag: str) -> InputError:
    problem = f"its format fixes how boxes are written, so {flag} does not apply."
    return InputError(problem, file=raw.path, fix="Leave it out.")


def _has_negative_sizes(written: np.ndarray, box_format: BoxFormat | None) -> bool:
    is_negative = (to_xywh(written, box_format)[:, 2:] < 0).any(axis=1)
    return bool(is_negative.sum() > MISREAD_SHARE * len(written))


def pixel_boxes(
    raw: RawAnnotations,
    box_format: BoxFormat | None,
    scale: BoxConventions,
    image: np.ndarray,
    images: Images,
) -> np.ndarray:
    """The boxes as xywh. `image` has the position of each one's image."""
    if scale.needs_image_sizes and not images.size[image].all():
        problem = "these boxes need each image's width and height."
        raise InputError(problem, file=raw.path, fix="Pass --images FOLDER.")
    return replace(scale, box_format=box_format).pixel_boxes(raw.box, image, images.size)


def format_doubts(raw: RawAnnotations, flag: str) -> Iterator[ReportWarning]:
    """Warn if the boxes, as written, contradict their file's usual format. `flag` settles it.

    Two sides that are misread alike still overlap, so their agreement would not show it.
    """
    written = raw.box[~raw.boxless()]
    if raw.layout.boxes == "xywh":
        # A box in the corner is wider than its left edge in any format.
        away = written[(written[:, :2] > 0).all(axis=1)]
        are_ordered = (written[:, 2:] >= written[:, :2]).all()
        is_close = (away[:, :2] > CLOSE_RATIO * away[:, 2:]).any(axis=1)
        if are_ordered and len(away) >= LEAST_BOXES and is_close.mean() >= CLOSE_SHARE:
            message = (
                f"In every box of {raw.path}, the last two numbers exceed the first two, as "
                f"corners do. Pass {flag} xyxy if they are corners, or else {flag} xywh."
            )
            yield make_warning("box_convention", message)
    elif len(written) >= LEAST_BOXES and _has_negative_sizes(written, raw.layout.boxes):
        message = (
            f"Many boxes of {raw.path} have a negative size when they are read as corners. If "
            f"they are not corners, pass {flag} xywh or cxcywh."
        )
        yield make_warning("box_convention", message)


def unit_doubts(
    reference: RawAnnotations, other: RawAnnotations, options: DetectionDiffOptions
) -> Iterator[ReportWarning]:
    """Warn if one side's converted boxes are fractions of the image, and the other's pixels."""
    extents = [np.fmax.reduce(raw.box, axis=None, initial=np.nan) for raw in (reference, other)]
    if options.scale_of_other.gives_scale or np.isnan(extents).any():
        return
    reference_has_fractions = extents[0] <= LARGEST_FRACTION
    other_has_fractions = extents[1] <= LARGEST_FRACTION
    if other_has_fractions and not reference_has_fractions:
        message = (
            f"The boxes of {other.path} are fractions of the image, and those of "
            f"{reference.path} are pixels. Pass --normalized."
        )
        yield make_warning("box_convention", message)
    elif reference_has_fractions and not other_has_fractions:
        message = (
            f"The boxes of {reference.path} are fractions of the image, and those of "
            f"{other.path} are pixels. Give the two in the other order, and pass --normalized."
        )
        yield make_warning("box_convention", message)
