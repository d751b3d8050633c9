"""From the pictures' signatures to the pairs that are copies of each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalkit.compute.runtime import Runtime
from evalkit.dataset.copies.neighbours import near_pairs
from evalkit.dataset.copies.pixels import Likeness, compare_pixels
from evalkit.dataset.copies.signatures import Signatures, best_orientations, search_points

IDENTICAL = "identical"
LEAST_CORRELATION = 0.85  # of the thumbnails
# A pair that is this much closer than the pictures around it is always compared on its pixels.
# Of the others only the closest are, since a fixed camera makes every pair a candidate.
STANDS_OUT_BELOW = 0.5
MOST_OTHER_CANDIDATES = 300
MIRRORINGS = (1, 2)  # their positions in ORIENTATIONS


class CopyPair(NamedTuple):
    """Two pictures of which one is a copy of the other. The first has the lower position."""

    first: int
    second: int
    how: str  # such as "resized, mirrored"
    orientation: int = 0  # of the second, as a position in ORIENTATIONS


def find_copies(
    paths: Sequence[str | None], signatures: Signatures, split: np.ndarray, runtime: Runtime
) -> list[CopyPair]:
    """Return pairs that link each picture to its copies, directly or through other copies."""
    distinct, pairs = _identical_files(signatures)
    if len(distinct) < 2:
        return pairs
    first, second, orientation = _candidates(signatures, distinct, split, runtime)

    def compare(candidate: int) -> Likeness | None:
        first_path = str(paths[first[candidate]])
        second_path = str(paths[second[candidate]])
        return compare_pixels(first_path, second_path, orientation[candidate])

    likenesses = runtime.map("Comparing pixels", compare, range(len(first)))
    for n, likeness in enumerate(likenesses):
        if likeness is not None:
            how = _in_words(likeness, orientation[n])
            pairs.append(CopyPair(first[n], second[n], how, orientation[n]))
    return pairs


def _identical_files(signatures: Signatures) -> tuple[np.ndarray, list[CopyPair]]:
    """Return the first of the files with each content, and a pair for each later one."""
    readable = np.flatnonzero(signatures.is_readable)
    _, firsts, content = np.unique(signatures.digest[readable], True, True)
    originals = readable[firsts[content]]
    is_repeat = originals != readable
    repeats = zip(originals[is_repeat].tolist(), readable[is_repeat].tolist(), strict=True)
    return readable[~is_repeat], [CopyPair(*pair, IDENTICAL) for pair in repeats]


def _candidates(
    signatures: Signatures, distinct: np.ndarray, split: np.ndarray, runtime: Runtime
) -> tuple[list[int], list[int], list[int]]:
    """Return the two pictures and the orientation of each pair that is worth decoding again."""
    near = near_pairs(search_points(signatures.spectrum[distinct]), split[distinct], runtime)
    first = distinct[near.first]
    second = distinct[near.second]
    orientation, correlation = best_orientations(signatures.spectrum, first, second)
    alike = np.flatnonzero(correlation >= LEAST_CORRELATION)
    distance = near.relative_distance[alike]
    count = np.count_nonzero(distance < STANDS_OUT_BELOW) + MOST_OTHER_CANDIDATES
    chosen = np.sort(alike[np.argsort(distance, kind="stable")[:count]])
    return first[chosen].tolist(), second[chosen].tolist(), orientation[chosen].tolist()


def _in_words(likeness: Likeness, orientation: int) -> str:
    changes = []
    if likeness.is_resized:
        changes.append("resized")
    if orientation:
        changes.append("mirrored" if orientation in MIRRORINGS else "turned")
    if likeness.is_brightened:
        changes.append("other brightness")
    return ", ".join(changes) or "saved again"
