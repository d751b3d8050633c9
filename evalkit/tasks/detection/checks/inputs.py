"""Warnings about the objects and detections, which a person should hear before the numbers."""

from collections.abc import Iterator

import numpy as np

from evalkit.compute.score_kinds import within_unit_range
from evalkit.errors import counted, short_list
from evalkit.options.values import ByClass
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.matching.outcomes import MatchOutcomes
from evalkit.tasks.detection.results.metrics import AT_CONF, capped_metrics
from evalkit.tasks.detection.settings.options import MatchingOptions
from evalkit.warning_codes import ReportWarning, make_warning

SILENT_IMAGE_SHARE = 0.25


def input_warnings(
    data: DetectionData, outcomes: MatchOutcomes, options: MatchingOptions
) -> Iterator[ReportWarning]:
    objects = data.objects
    assert objects.crowd is not None
    if not len(objects):
        message = "The truth has no objects to find, so AP is undefined. Is it a test split?"
        yield make_warning("no_objects", message)
    elif objects.crowd.all() and not options.rules.federated:
        message = (
            "Every object is marked iscrowd, so none counts and AP is undefined. CVAT exports "
            "masks that way; set iscrowd to 0 for single objects."
        )
        yield make_warning("all_crowd", message)
    difficult = int((objects.flags or {}).get("difficult", np.zeros(0)).sum())
    if difficult and "difficult" not in options.rules.optional:
        message = (
            f"The truth marks {difficult:,} of its objects difficult. This protocol counts them "
            "like any other; --protocol voc07, voc12 and dota leave them out."
        )
        yield make_warning("difficult_objects", message)
    if not data.detection_count():
        message = "There are no detections to score, so every score is zero."
        yield make_warning("no_detections", message)
    else:
        yield from _coverage_warnings(data, options)
    yield from _cap_warnings(outcomes, options)
    yield from _area_warnings(data, options)


def _cap_warnings(outcomes: MatchOutcomes, options: MatchingOptions) -> Iterator[ReportWarning]:
    """Where an image has more objects than the cap, not even a perfect model gets AP 1."""
    if not options.caps:
        return
    cap = options.cap
    objects = outcomes.objects
    group = objects.image[objects.counts[0]]
    if not options.rules.federated:  # LVIS has one cap for all classes of an image
        group = group * outcomes.classes + objects.label[objects.counts[0]]
    crowded = np.unique(group, return_counts=True)[1].max(initial=0)
    over_cap = outcomes.detections.rank >= cap
    cut = (over_cap & outcomes.confident()).sum() if over_cap.any() else 0
    by_rank = outcomes.ranks.gather("over cap", (int(cut), int(crowded)))
    cut = sum(count for count, _ in by_rank)
    crowded = max(most for _, most in by_rank)
    if not cut and crowded <= cap:
        return
    place = "image" if options.rules.federated else "image and class"
    message = f"AP and AR use the best {cap} detections for each {place}"
    if cut:
        message += f", which leaves out {cut:,} that score {options.min_score:g} or more"
    if crowded > cap:
        message += f". One has {crowded:,} true objects, so no model can find them all"
    raised = ",".join(
        map(str, [*options.caps[:-1], 3 * cap if crowded <= 3 * cap else 2 * crowded])
    )
    message += f". Precision and recall have no cap. To raise it, pass --max-dets {raised}."
    affects = capped_metrics(options) if crowded > cap and not options.max_dets else ()
    yield make_warning("detection_cap", message, affects=affects)


def _coverage_warnings(data: DetectionData, options: MatchingOptions) -> Iterator[ReportWarning]:
    silent = np.zeros(len(data.images), bool)
    silent[data.objects.image] = True
    occupied = int(silent.sum())
    silent &= ~data.images_with_detections()
    if silent.sum() > max(1, SILENT_IMAGE_SHARE * occupied):
        ids = [data.images.ids[n] for n in np.flatnonzero(silent)]
        message = (
            f"{len(ids):,} of the {occupied:,} images with objects have no detections (ids "
            f"{short_list(ids, 3)}), and their objects count as missed. If the model ran on a part "
            "of the data, pass --only-images; for folds, --folds gives each its own ground truth."
        )
        yield make_warning("images_without_detections", message)
    low, high = data.score_range()
    span = f"Scores run from {low:.4g} to {high:.4g}. AP needs only their order"
    if options.lacks_conf:
        message = (
            f"{span}, but precision, recall and the confusion matrix need a --conf among them."
        )
        yield make_warning("score_range", message, affects=AT_CONF)
    elif high < options.min_score:
        message = f"{span}, but none reaches --conf {options.min_score:g}: set it to suit them."
        yield make_warning("score_range", message)


def lacks_conf(data: DetectionData, options: MatchingOptions) -> bool:
    """Whether the scores are no probabilities, and the user has given no threshold for them."""
    if options.conf != ByClass():
        return False
    low, high = data.score_range()
    return low <= high and not within_unit_range(low, high)


def _area_warnings(data: DetectionData, options: MatchingOptions) -> Iterator[ReportWarning]:
    objects = data.objects
    # A mask can cover one more row and column of pixels than its box.
    room = (objects.box[:, 2] + 1) * (objects.box[:, 3] + 1)
    is_odd = objects.area > 2 * room
    if 2 * (is_tiny := objects.area * 100 < room).sum() > len(objects):  # a few may be thin
        is_odd |= is_tiny
    if (odd := np.flatnonzero(is_odd)).size:
        row = odd[0]
        message = (
            f"The area of {counted(len(odd), 'object')} is far from that of the box (one on "
            f"image {data.images.ids[objects.image[row]]!r} has {objects.area[row]:g} in a box of "
            f"{objects.box[row, 2]:g} x {objects.box[row, 3]:g}). Size ranges use the area as "
            "written; leave 'area' out to have it measured."
        )
        sizes = [size.name for size in options.area_ranges]
        by_size = [f"{metric}_{size}" for metric in ("map", "mar", "ap") for size in sizes]
        yield make_warning("area_exceeds_box", message, affects=by_size)
