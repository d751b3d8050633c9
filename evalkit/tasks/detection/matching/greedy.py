"""Greedy matching, for every threshold and size range at once.

In order of score, a detection takes the most similar free object. One that counts in the size
range comes before one that does not, and among equals the last in the file wins, as in
pycocotools. A set of thresholds is the bits of an integer, and each size range has a row of them.
"""

from itertools import pairwise

import numpy as np

from evalkit import _native
from evalkit.compute.arrays import descending_rank, order_by, place_in_run, run_flags
from evalkit.compute.backend import Array, Backend
from evalkit.tasks.detection.geometry.pairs import Pairs

HIGHEST_THRESHOLD = 1 - 1e-10  # so that a perfect overlap still passes 1.0 after rounding


def effective(threshold: float) -> float:
    return min(threshold, HIGHEST_THRESHOLD)


def match(
    xp: Backend, pairs: Pairs, group: Array, thresholds: list[float], counts: Array, reusable: Array
) -> Array:
    """(pairs, ranges): the thresholds, as bits, at which each pair is a match.

    group: (detections,) with each group's members together, the highest score first.
    counts: (objects, ranges) whether the object counts in that range.
    reusable: (objects,) whether it can absorb any number of detections, as a crowd does.
    """
    passed = xp.put(np.array([effective(threshold) for threshold in thresholds]))
    if xp.native:
        return _native.kernels.match(pairs, group, passed, counts, reusable, xp.threads)
    won = xp.zeros((len(pairs.detection), counts.shape[1]), "int64")
    if not len(won):
        return won
    order, rounds = _schedule(xp, pairs, group, len(counts))
    objects = pairs.object[order]
    passes = xp.put((1 << np.arange(len(thresholds) + 1)) - 1)[
        xp.searchsorted(passed, pairs.similarity[order], right=True)
    ]
    choice = place_in_run(xp, pairs.detection[order])  # 0 for a detection's favourite
    owner = xp.cumsum(choice == 0) - 1
    last_choice = xp.searchsorted(owner, owner, right=True) - 1
    counting, exclusive = -xp.ints(counts), -xp.ints(~reusable)  # all bits set, or none
    widest = xp.get(choice)

    taken = xp.zeros(tuple(counts.shape), "int64")
    for now in rounds:
        contested, width = objects[now], int(widest[now].max()) + 1
        occupied = xp.take(taken, contested)
        free = passes[now, None] & ~occupied
        if width > 1:
            preferred = free & xp.take(counting, contested)
            first, found = _first_of_each(xp, preferred, choice[now], width)
            satisfied = xp.take(found, last_choice[now] - now.start)
            free = first | _first_of_each(xp, free & ~satisfied, choice[now], width)[0]
        won[order[now]] = free
        taken[contested] = occupied | (free & exclusive[contested][:, None])
    return won


def _schedule(xp: Backend, pairs: Pairs, group: Array, objects: int) -> tuple[Array, list[slice]]:
    """An order of the pairs, cut into rounds: round n has the nth contender of every group.

    No two detections of a round share an object, so a round is decided all at once. A detection's
    pairs lie together, in its order of preference.
    """
    opens = run_flags(xp, pairs.detection)
    turn = place_in_run(xp, group[pairs.detection[opens]])[xp.cumsum(opens) - 1]
    turns = int(turn.max()) + 1
    order = order_by(
        xp,
        (turn, turns),
        (pairs.detection, len(group)),
        descending_rank(xp, pairs.similarity),
        (objects - 1 - pairs.object, objects),
    )
    stops = xp.get(xp.cumsum(xp.bincount(turn, turns))).tolist()
    return order, [slice(start, stop) for start, stop in pairwise([0, *stops])]


def _first_of_each(xp: Backend, bits: Array, choice: Array, width: int) -> tuple[Array, Array]:
    """Each bit kept only in a detection's first pair that has it; and the running OR."""
    running, step = bits | 0, 1
    while step < width:  # doubling the step covers `width` pairs in a few passes
        running[step:] |= running[:-step] * (choice[step:, None] >= step)
        step *= 2
    first = bits | 0
    first[1:] &= ~(running[:-1] * (choice[1:, None] > 0))
    return first, running
