"""Warnings about the objects and detections, which a person should hear before the numbers.

What they need to know of the detections is first counted in a tally, which ranks can add up.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evalkit.compute.score_kinds import within_unit_range
from evalkit.errors import counted, short_list
from evalkit.options.values import ByClass
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.data.tallies import Extent
from evalkit.tasks.detection.matching.outcomes import ANY_SIZE, MatchOutcomes
from evalkit.tasks.detection.results.metrics import AT_CONF, capped_metrics
from evalkit.tasks.detection.settings.options import MatchingOptions
from evalkit.warning_codes import ReportWarning, make_warning

SILENT_IMAGE_SHARE = 0.25  # of the images with objects, which may lack detections without a warning
# A stated area that is this many times larger, or smaller, than its box is odd.
TOO_LARGE_BY = 2
TOO_SMALL_BY = 100


class InputTally(NamedTuple):
    """What the warnings need to know of the detections."""

    detections: int
    scores: Extent
    has_detections: np.ndarray  # (images,)
    over_cap: int  # the confident detections that AP and AR leave out
    group_sizes: Extent  # how many objects share one cap


def score_extent(detections: Instances) -> Extent:
    """The lowest and the highest score."""
    assert detections.score is not None
    return Extent.of(detections.score)


def lacks_conf(scores: Extent, options: MatchingOptions) -> bool:
    """Whether the scores are no probabilities, and the user has given no threshold for them."""
    if options.conf != ByClass() or scores.is_empty:
        return False
    return not within_unit_range(scores.low, scores.high)


def tally_inputs(
    data: DetectionData, outcomes: MatchOutcomes, options: MatchingOptions
) -> InputTally:
    """Count the detections as they were read, and what the cap did to their outcomes."""
    is_over_cap = outcomes.detections.rank >= options.cap
    over_cap = int((is_over_cap & outcomes.confident()).sum()) if is_over_cap.any() else 0
    objects = outcomes.objects
    group = objects.image
    if not options.rules.federated:  # LVIS has one cap for all classes of an image
        group = group * outcomes.classes + objects.label
    _, group_sizes = np.unique(group[objects.counts[ANY_SIZE]], return_counts=True)
    return InputTally(
        detections=len(data.detections),
        scores=score_extent(data.detections),
        has_detections=data.has_detections(),
        over_cap=over_cap,
        group_sizes=Extent.of(group_sizes),
    )


def input_warnings(
    data: DetectionData, tally: InputTally, options: MatchingOptions
) -> Iterator[ReportWarning]:
    """Warnings about the objects in `data`, and about the detections that were tallied."""
    yield from _object_warnings(data.objects, options)
    if tally.detections:
        yield from _coverage_warnings(data, tally.has_detections)
        yield from _score_warnings(tally.scores, options)
    else:
        message = "There are no detections to score, so every score is zero."
        yield make_warning("no_detections", message)
    if options.caps:
        yield from _cap_warnings(tally, options)
    if options.geometry.reads_areas:
        yield from _area_warnings(data, options)


def _object_warnings(objects: Instances, options: MatchingOptions) -> Iterator[ReportWarning]:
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
    flags = objects.flags or {}
    difficult = np.count_nonzero(flags.get("difficult", ()))
    if difficult and "difficult" not in options.rules.optional:
        message = (
            f"The truth marks {difficult:,} of its objects difficult. This protocol counts them "
            "like any other; --protocol voc07, voc12 and dota leave them out."
        )
        yield make_warning("difficult_objects", message)


def _coverage_warnings(data: DetectionData, has_detections: np.ndarray) -> Iterator[ReportWarning]:
    has_objects = np.zeros(len(data.images), bool)
    has_objects[data.objects.image] = True
    occupied = int(has_objects.sum())
    silent = np.flatnonzero(has_objects & ~has_detections)
    if len(silent) > max(1, SILENT_IMAGE_SHARE * occupied):
        ids = [data.images.ids[n] for n in silent]
        message = (
            f"{len(ids):,} of the {occupied:,} images with objects have no detections (ids "
            f"{short_list(ids, 3)}), and their objects count as missed. If the model ran on a part "
            "of the data, pass --only-images; for folds, --folds gives each its own ground truth."
        )
        yield make_warning("images_without_detections", message)


def _score_warnings(scores: Extent, options: MatchingOptions) -> Iterator[ReportWarning]:
    span = f"Scores run from {scores.low:.4g} to {scores.high:.4g}. AP needs only their order"
    if options.lacks_conf:
        message = (
            f"{span}, but precision, recall and the confusion matrix need a --conf among them."
        )
        yield make_warning("score_range", message, affects=AT_CONF)
    elif scores.high < options.min_score:
        message = f"{span}, but none reaches --conf {options.min_score:g}: set it to suit them."
        yield make_warning("score_range", message)


def _cap_warnings(tally: InputTally, options: MatchingOptions) -> Iterator[ReportWarning]:
    """Where an image has more objects than the cap, not even a perfect model gets AP 1."""
    cap = options.cap
    most_objects = int(max(tally.group_sizes.high, 0))
    is_crowded = most_objects > cap
    if not tally.over_cap and not is_crowded:
        return
    place = "image" if options.rules.federated else "image and class"
    message = f"AP and AR use the best {cap} detections for each {place}"
    if tally.over_cap:
        message += f", which leaves out {tally.over_cap:,} that score {options.min_score:g} or more"
    if is_crowded:
        message += f". One has {most_objects:,} true objects, so no model can find them all"
    roomier_cap = 3 * cap if most_objects <= 3 * cap else 2 * most_objects
    caps = ",".join(map(str, [*options.caps[:-1], roomier_cap]))
    message += f". Precision and recall have no cap. To raise it, pass --max-dets {caps}."
    affects = capped_metrics(options) if is_crowded and not options.max_dets else ()
    yield make_warning("detection_cap", message, affects=affects)


def _area_warnings(data: DetectionData, options: MatchingOptions) -> Iterator[ReportWarning]:
    objects = data.objects
    # A mask can cover one more row and column of pixels than its box.
    room = (objects.box[:, 2] + 1) * (objects.box[:, 3] + 1)
    is_odd = objects.area > TOO_LARGE_BY * room
    is_tiny = objects.area * TOO_SMALL_BY < room
    if 2 * is_tiny.sum() > len(objects):  # a few objects may really be thin
        is_odd |= is_tiny
    if not is_odd.any():
        return
    row = is_odd.argmax()
    message = (
        f"The area of {counted(int(is_odd.sum()), 'object')} is far from that of the box (one on "
        f"image {data.images.ids[objects.image[row]]!r} has {objects.area[row]:g} in a box of "
        f"{objects.box[row, 2]:g} x {objects.box[row, 3]:g}). Size ranges use the area as "
        "written; leave 'area' out to have it measured."
    )
    sizes = [size.name for size in options.area_ranges]
    by_size = [f"{metric}_{size}" for metric in ("map", "mar", "ap") for size in sizes]
    yield make_warning("area_exceeds_box", message, affects=by_size)
