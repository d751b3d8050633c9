"""A listing's rows as instances, each with its box, its area, and its mask if that is compared."""

import numpy as np

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted
from evalkit.tasks.detection.data.instances import Images, Instances
from evalkit.tasks.detection.data.masks import RleMasks
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.warning_codes import ReportWarning, make_warning


def instances_of(
    raw: RawAnnotations,
    image: np.ndarray,
    label: np.ndarray,
    images: Images,
    runtime: Runtime,
    compare_masks: bool,
    warnings: list[ReportWarning],
) -> tuple[Instances, np.ndarray]:
    """All rows, and which of them are scored."""
    keep = (image >= 0) & (label >= 0)
    box, masks = raw.box, None
    boxless = np.isnan(box[:, 0])
    if raw.segmentations is None and boxless.any():
        raise raw.error(int(boxless.argmax()), "it has no box.", "Add one.")
    if raw.segmentations is not None:
        wanted = keep.copy() if raw.score is None else image >= 0
        if not compare_masks and raw.area is not None:
            wanted &= boxless | np.isnan(raw.area)
        if compare_masks:
            masks, absent = _masks(raw, image, wanted, images, runtime)
            keep &= _usable_masks(raw, masks, absent, keep, warnings)
        elif boxless.any():
            masks, _ = _masks(raw, image, wanted, images, runtime)
            _fill_boxes(raw, masks, boxless & keep)
        else:
            try:
                masks, _ = _masks(raw, image, wanted, images, runtime)
            except InputError as error:
                message = (
                    f"Missing areas are the boxes', since the masks cannot be used: {error.located}"
                )
                warnings.append(make_warning("area_from_boxes", message))

    area = box[:, 2] * box[:, 3]
    if masks is not None:
        # As in pycocotools, results are sized by their boxes if the first comes with one.
        by_mask = raw.area is not None or boxless[:1].any()
        area = np.where(((masks.size[:, 0] > 0) & by_mask) | np.isnan(area), masks.area, area)
    if raw.area is not None:
        area = np.where(np.isnan(raw.area), area, raw.area)
    masks = masks if compare_masks else None
    return Instances(
        image,
        label,
        box,
        area,
        raw.score,
        raw.crowd,
        masks,
        raw.keypoints,
        raw.marks,
    ), keep


def _masks(
    raw: RawAnnotations, image: np.ndarray, wanted: np.ndarray, images: Images, runtime: Runtime
) -> tuple[RleMasks, np.ndarray]:
    from evalkit.tasks.detection.geometry.segmentations import read_masks

    due = images.size.take(image, axis=0)
    due[~wanted] = -1
    masks, absent = read_masks(raw, due, runtime)
    drawn = wanted & (masks.size[:, 0] > 0)
    if not images.size.all():  # where the truth gives no size, the image's masks must agree
        sizing = drawn & (due == 0).any(axis=1)
        images.size[image[sizing]] = masks.size[sizing]
        due = images.size.take(image, axis=0)
    wrong = drawn & ((masks.size[:, 0] != due[:, 0]) | (masks.size[:, 1] != due[:, 1]))
    if wrong.any():
        row = int(wrong.argmax())
        raise raw.error(
            row,
            f"the mask's size is {masks.size[row].tolist()}, and the image's height and width "
            f"are {due[row].tolist()} ({counted(int(wrong.sum()), 'mask')} of a wrong size).",
            "Resize masks to the original image before encoding them.",
        )
    return masks, absent


def _usable_masks(
    raw: RawAnnotations,
    masks: RleMasks,
    absent: np.ndarray,
    keep: np.ndarray,
    warnings: list[ReportWarning],
) -> np.ndarray:
    fix = "Masks are needed here. To score boxes, run evalkit detect."
    if raw.score is not None:
        if absent.any():
            raise raw.error(int(absent.argmax()), "it has no segmentation.", fix)
        return keep  # a detection with an empty mask is a false positive
    empty = keep & (masks.size[:, 0] == 0)
    if empty.any() and empty.sum() == keep.sum():
        raise InputError("no annotation has a segmentation.", file=raw.path, fix=fix)
    if empty.any():
        message = (
            f"Left out {counted(int(empty.sum()), 'annotation')} of {raw.path} with an empty "
            f"segmentation (the first is [{int(empty.argmax())}]). Detections of such objects "
            "count as false positives; draw their masks."
        )
        warnings.append(make_warning("empty_segmentation", message))
    return ~empty


def _fill_boxes(raw: RawAnnotations, masks: RleMasks, boxless: np.ndarray) -> None:
    rows = np.flatnonzero(boxless)
    if len(nothing := rows[masks.size[rows, 0] == 0]):
        problem = "it has neither a bbox nor a segmentation."
        raise raw.error(
            int(nothing[0]),
            problem,
            "Add 'bbox': [x, y, width, height]; or for poses, pass --keypoints.",
        )
    raw.box[rows] = masks.boxes(rows)
    odd = rows[masks.has_empty_runs[rows]]
    for row, counts in zip(odd, masks.counts_as_read(odd), strict=True):
        from pycocotools.mask import toBbox

        # An empty run can widen pycocotools' box, and stored fingerprints hash that box.
        raw.box[row] = toBbox({"size": masks.size[row].tolist(), "counts": counts})
