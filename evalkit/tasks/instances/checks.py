"""Things about scenes and their results that a person should hear before trusting the numbers."""

from collections.abc import Iterator

import numpy as np

from evalkit.core.errors import counted, listing
from evalkit.core.instances import Scenes
from evalkit.core.report import Notice
from evalkit.tasks.instances.options import InstanceOptions
from evalkit.tasks.instances.outcomes import Outcomes

SILENT_IMAGE_SHARE = 0.25
LARGE_SIGMA = 0.25


def input_notices(scenes: Scenes, outcomes: Outcomes, options: InstanceOptions) -> Iterator[Notice]:
    objects, detections = scenes.objects, scenes.detections
    assert objects.crowd is not None
    if not len(objects):
        message = "The truth has no objects to find, so AP is undefined. Is it a test split?"
        yield Notice("no_objects", message, suspect=True)
    elif objects.crowd.all() and not options.rules.federated:
        message = (
            "Every object is marked iscrowd, so none counts and AP is undefined. CVAT exports "
            "masks that way; set iscrowd to 0 for single objects."
        )
        yield Notice("all_crowd", message, suspect=True)
    if options.sigmas and np.median(options.sigmas) > LARGE_SIGMA:
        message = (
            f"Sigmas around {np.median(options.sigmas):g} let almost any pose match. COCO's are "
            "0.025 to 0.107: pycocotools divides the list in its source by 10."
        )
        yield Notice("large_sigmas", message, suspect=True)
    difficult = int((objects.marks or {}).get("difficult", np.zeros(0)).sum())
    if difficult and "difficult" not in options.rules.optional:
        message = (
            f"The truth marks {difficult:,} of its objects difficult. This protocol counts them "
            "like any other; --protocol voc07 and voc12 leave them out."
        )
        yield Notice("difficult_objects", message)
    if not len(detections):
        message = "There are no detections to score, so every score is zero."
        yield Notice("no_detections", message, suspect=True)
    else:
        yield from _coverage_notices(scenes, options)
    if outcomes.confident_over_cap:
        caps = options.caps
        raised = ",".join(map(str, [*caps[:-1], caps[-1] * 3]))
        message = (
            f"The cap of {caps[-1]} for each image and class cut off "
            f"{counted(outcomes.confident_over_cap, 'detection')} scoring {options.conf:g} or "
            f"more, which lowers recall. Raise it: --max-dets {raised}."
        )
        yield Notice("detection_cap", message, suspect=True)
    yield from _geometry_notices(scenes, options)


def _coverage_notices(scenes: Scenes, options: InstanceOptions) -> Iterator[Notice]:
    assert scenes.detections.score is not None
    silent = np.zeros(len(scenes.images), bool)
    silent[scenes.objects.image] = True
    occupied = int(silent.sum())
    silent[scenes.detections.image] = False
    if silent.sum() > max(1, SILENT_IMAGE_SHARE * occupied):
        ids = [scenes.images.ids[n] for n in np.flatnonzero(silent)]
        message = (
            f"{len(ids):,} of the {occupied:,} images with objects have no detections (ids "
            f"{listing(ids, 3)}), and their objects count as missed. If the model ran on a part "
            "of the data, give the truth for that part."
        )
        yield Notice("images_without_detections", message, suspect=True)
    low, high = scenes.detections.score.min(), scenes.detections.score.max()
    if low < 0 or high > 1.001 or high < options.conf:
        message = (
            f"Scores run from {low:.4g} to {high:.4g}. AP needs only their order, but precision, "
            f"recall and the confusion matrix are at --conf {options.conf:g}: set it to suit them."
        )
        yield Notice("score_range", message)


def _geometry_notices(scenes: Scenes, options: InstanceOptions) -> Iterator[Notice]:
    objects, box = scenes.objects, scenes.detections.box
    least = -1 if options.rules.inclusive_pixels else 0
    of_boxes = objects.masks is None and objects.keypoints is None
    if of_boxes and (flat := int(((box[:, 2] <= least) | (box[:, 3] <= least)).sum())):
        message = (
            f"{counted(flat, 'predicted box')} without a positive width and height can match "
            "nothing."
            + " As in pycocotools, one of negative area is not even a false positive."
            * (not least)
        )
        yield Notice("empty_boxes", message, suspect=True)
    # A mask can cover one more row and column of pixels than its box.
    room = (objects.box[:, 2] + 1) * (objects.box[:, 3] + 1)
    if (inflated := np.flatnonzero(objects.area > 2 * room)).size:
        row = inflated[0]
        message = (
            f"The area of {counted(len(inflated), 'object')} is far above that of the box (one on "
            f"image {scenes.images.ids[objects.image[row]]!r} has {objects.area[row]:g} in a box "
            f"of {objects.box[row, 2]:g} x {objects.box[row, 3]:g}). Size ranges go by the area as "
            "written; leave 'area' out to have it measured."
        )
        yield Notice("area_exceeds_box", message, suspect=True)
    if len(objects) and (objects.area == 0).all() and (room > 4).any():
        message = (
            "Every object's area is 0, so all are small. Leave 'area' out to have it measured."
        )
        yield Notice("zero_areas", message, suspect=True)
