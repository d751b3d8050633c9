"""Greedy matching, for every threshold and size range at once.

In order of score, a detection takes the most similar free object. One that counts in the size
range comes before one that does not, and among equals the last in the file wins, as in
pycocotools. A set of thresholds is the bits of an integer, and each size range has such a set.
"""

from itertools import pairwise

import numpy as np

from evalkit import _native
from evalkit.compute.arrays import descending_rank, order_by, place_in_run, run_flags
from evalkit.compute.backend import Array, Backend
from evalkit.tasks.detection.geometry.pairs import Pairs

HIGHEST_THRESHOLD = 1 - 1e-10


def effective(threshold: float) -> float:
    """The threshold as it is applied, so that a perfect overlap passes 1.0 despite rounding."""
    return min(threshold, HIGHEST_THRESHOLD)


def match(
    xp: Backend, pairs: Pairs, group: Array, thresholds: list[float], counts: Array, reusable: Array
) -> Array:
    """(pairs, ranges) the thresholds, as bits, at which each pair is a match.

    group: (detections,) with each group's members together, the highest score first.
    counts: (objects, ranges) whether the object counts in that range.
    reusable: (objects,) whether it can absorb any number of detections, as a crowd does.
    """
    applied = xp.put(np.array([effective(threshold) for threshold in thresholds]))
    if xp.native:
        return _native.kernels.match(pairs, group, applied, counts, reusable, xp.threads)
    matched = xp.zeros((len(pairs.detection), counts.shape[1]), "int64")
    if not len(matched):
        return matched

    order, rounds = _schedule(xp, pairs, group, len(counts))
    objects = pairs.object[order]
    lowest_bits = xp.put((1 << np.arange(len(thresholds) + 1)) - 1)  # entry n has n bits set
    passed = lowest_bits[xp.searchsorted(applied, pairs.similarity[order], right=True)]
    choice = place_in_run(xp, pairs.detection[order])  # 0 for a detection's favourite
    host_choice = xp.get(choice)
    detection = xp.cumsum(choice == 0) - 1
    last_choice = xp.searchsorted(detection, detection, right=True) - 1  # of the pair's detection
    # Negating a 1 sets all bits, so these two serve as masks for every threshold.
    counting = -xp.ints(counts)
    exclusive = -xp.ints(~reusable)

    taken = xp.zeros(tuple(counts.shape), "int64")
    for now in rounds:
        contested = objects[now]
        occupied = xp.take(taken, contested)
        won = passed[now, None] & ~occupied
        most_choices = int(host_choice[now].max()) + 1
        if most_choices > 1:
            # An object that does not count is won only where the detection wins none that does.
            preferred = won & xp.take(counting, contested)
            first, so_far = _first_of_each(xp, preferred, choice[now], most_choices)
            satisfied = xp.take(so_far, last_choice[now] - now.start)
            fallback, _ = _first_of_each(xp, won & ~satisfied, choice[now], most_choices)
            won = first | fallback
        matched[order[now]] = won
        taken[contested] = occupied | (won & exclusive[contested][:, None])
    return matched


def _schedule(xp: Backend, pairs: Pairs, group: Array, objects: int) -> tuple[Array, list[slice]]:
    """An order of the pairs, cut into rounds: round n has the nth contender of every group.

    No two detections of a round share an object, so a round is decided all at once. A detection's
    pairs lie together, in its order of preference.
    """
    is_first_pair = run_flags(xp, pairs.detection)
    round_of_detection = place_in_run(xp, group[pairs.detection[is_first_pair]])
    round_of_pair = round_of_detection[xp.cumsum(is_first_pair) - 1]
    rounds = int(round_of_pair.max()) + 1
    order = order_by(
        xp,
        (round_of_pair, rounds),
        (pairs.detection, len(group)),
        descending_rank(xp, pairs.similarity),
        (objects - 1 - pairs.object, objects),
    )
    stops = xp.get(xp.cumsum(xp.bincount(round_of_pair, rounds))).tolist()
    return order, [slice(start, stop) for start, stop in pairwise([0, *stops])]


def _first_of_each(
    xp: Backend, bits: Array, choice: Array, most_choices: int
) -> tuple[Array, Array]:
    """Each bit only in a detection's first pair that has it; and the running OR of its pairs."""
    running = bits | 0  # a copy, in either library
    step = 1
    while step < most_choices:  # doubling the step covers them in a few passes
        running[step:] |= running[:-step] * (choice[step:, None] >= step)
        step *= 2
    first = bits | 0
    first[1:] &= ~(running[:-1] * (choice[1:, None] > 0))
    return first, running
