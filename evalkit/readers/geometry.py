"""A listing's rows as instances, each with its box, its area, and its mask if that is compared."""

import numpy as np

from evalkit.core.errors import InputError, counted
from evalkit.core.instances import Images, Instances
from evalkit.core.masks import Masks
from evalkit.core.report import Notice
from evalkit.core.runtime import Runtime
from evalkit.readers.listing import Listing


def instances_of(
    listing: Listing,
    image: np.ndarray,
    label: np.ndarray,
    images: Images,
    runtime: Runtime,
    compare_masks: bool,
    notices: list[Notice],
) -> tuple[Instances, np.ndarray]:
    """All rows, and which of them are scored."""
    keep = (image >= 0) & (label >= 0)
    box, masks = listing.box, None
    boxless = np.isnan(box[:, 0])
    if listing.segmentations is None and boxless.any():
        raise listing.error(int(boxless.argmax()), "it has no box.", "Add one.")
    if listing.segmentations is not None:
        wanted = keep.copy() if listing.score is None else image >= 0
        if not compare_masks and listing.area is not None:
            wanted &= boxless | np.isnan(listing.area)
        if compare_masks:
            masks, absent = _masks(listing, image, wanted, images, runtime)
            keep &= _usable_masks(listing, masks, absent, keep, notices)
        elif boxless.any():
            masks, _ = _masks(listing, image, wanted, images, runtime)
            _fill_boxes(listing, masks, boxless & keep)
        else:
            try:
                masks, _ = _masks(listing, image, wanted, images, runtime)
            except InputError as error:
                message = (
                    f"Missing areas are the boxes', since the masks cannot be used: {error.located}"
                )
                notices.append(Notice("area_from_boxes", message))

    area = box[:, 2] * box[:, 3]
    if masks is not None:
        # As in pycocotools, results are sized by their boxes if the first comes with one.
        by_mask = listing.area is not None or boxless[:1].any()
        area = np.where(((masks.size[:, 0] > 0) & by_mask) | np.isnan(area), masks.area, area)
    if listing.area is not None:
        area = np.where(np.isnan(listing.area), area, listing.area)
    masks = masks if compare_masks else None
    return Instances(
        image,
        label,
        box,
        area,
        listing.score,
        listing.crowd,
        masks,
        listing.keypoints,
        listing.marks,
    ), keep


def _masks(
    listing: Listing, image: np.ndarray, wanted: np.ndarray, images: Images, runtime: Runtime
) -> tuple[Masks, np.ndarray]:
    from evalkit.readers.segmentations import read_masks

    due = images.size.take(image, axis=0)
    due[~wanted] = -1
    masks, absent = read_masks(listing, due, runtime)
    drawn = wanted & (masks.size[:, 0] > 0)
    if not images.size.all():  # where the truth gives no size, the image's masks must agree
        sizing = drawn & (due == 0).any(axis=1)
        images.size[image[sizing]] = masks.size[sizing]
        due = images.size.take(image, axis=0)
    wrong = drawn & ((masks.size[:, 0] != due[:, 0]) | (masks.size[:, 1] != due[:, 1]))
    if wrong.any():
        row = int(wrong.argmax())
        raise listing.error(
            row,
            f"the mask's size is {masks.size[row].tolist()}, and the image's height and width "
            f"are {due[row].tolist()} ({counted(int(wrong.sum()), 'mask')} of a wrong size).",
            "Resize masks to the original image before encoding them.",
        )
    return masks, absent


def _usable_masks(
    listing: Listing, masks: Masks, absent: np.ndarray, keep: np.ndarray, notices: list[Notice]
) -> np.ndarray:
    fix = "Masks are needed here. To score boxes, run evalkit detect."
    if listing.score is not None:
        if absent.any():
            raise listing.error(int(absent.argmax()), "it has no segmentation.", fix)
        return keep  # a detection with an empty mask is a false positive
    empty = keep & (masks.size[:, 0] == 0)
    if empty.any() and empty.sum() == keep.sum():
        raise InputError("no annotation has a segmentation.", file=listing.path, fix=fix)
    if empty.any():
        message = (
            f"Left out {counted(int(empty.sum()), 'annotation')} of {listing.path} with an empty "
            f"segmentation (the first is [{int(empty.argmax())}]). Detections of such objects "
            "count as false positives; draw their masks."
        )
        notices.append(Notice("empty_segmentation", message, suspect=True))
    return ~empty


def _fill_boxes(listing: Listing, masks: Masks, boxless: np.ndarray) -> None:
    rows = np.flatnonzero(boxless)
    if len(nothing := rows[masks.size[rows, 0] == 0]):
        problem = "it has neither a bbox nor a segmentation."
        raise listing.error(
            int(nothing[0]),
            problem,
            "Add 'bbox': [x, y, width, height]; or for poses, pass --keypoints.",
        )
    listing.box[rows] = masks.boxes(rows)
    odd = rows[masks.has_empty_runs[rows]]
    for row, counts in zip(odd, masks.counts_as_read(odd), strict=True):
        from pycocotools.mask import toBbox

        # An empty run can widen pycocotools' box, and stored fingerprints hash that box.
        listing.box[row] = toBbox({"size": masks.size[row].tolist(), "counts": counts})
