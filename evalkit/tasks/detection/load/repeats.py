"""Images whose detections lie in several files: repeats, parts, or other models' detections."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.errors import counted
from evalkit.io.samples.repeats import repeat_warning
from evalkit.tasks.detection.data.instances import Instances
from evalkit.tasks.detection.geometry.base import Geometry
from evalkit.warning_codes import ReportWarning, make_warning

ROUNDING = 1e-4
# In another batch, and in bfloat16, one image's detections come out slightly different.
SAME_WITHIN = 0.02  # of a detection's score and size
TWIN_SHARE = 0.9  # of the detections, which must have a twin in the other file
MOST_COMPARED = 300


class RepeatTally(NamedTuple):
    """Counts of the images that have detections in several files."""

    images: int  # all that have detections, in any number of files
    repeats: int  # how often an image came again with the same detections
    inexact_repeats: int  # those among them that differ by more than rounding
    split: int  # images with different detections in several files
    split_within_class: int  # those among them where one class is in several files


def repeated_rows(
    detections: Instances, starts: list[int], images: int, geometry: Geometry
) -> tuple[np.ndarray, RepeatTally]:
    """Whether each row repeats its image's detections from an earlier file; and the counts.

    `starts` has the first row of each file. All rows of an image must be among the `detections`.
    """
    files = [slice(*ends) for ends in pairwise([*starts, len(detections)])]
    file_count = np.zeros(images + 1, np.int64)  # the last entry takes the unknown images
    for file in files:
        file_count[detections.image[file]] += 1  # once, however often the image comes
    file_count[-1] = 0

    is_repeated = np.zeros(len(detections), bool)
    repeats = 0
    inexact_repeats = 0
    parts_by_image: dict[int, list[np.ndarray]] = {}
    for image, rows in _rows_by_file_and_image(detections, files, is_wanted=file_count > 1):
        parts = parts_by_image.setdefault(image, [])
        twin = next((part for part in parts if _alike(detections, geometry, rows, part)), None)
        if twin is None:
            parts.append(rows)
            continue
        is_repeated[rows] = True
        repeats += 1
        if not _same(detections, geometry, rows, twin):
            inexact_repeats += 1

    split = [parts for parts in parts_by_image.values() if len(parts) > 1]
    tally = RepeatTally(
        images=int(np.count_nonzero(file_count)),
        repeats=repeats,
        inexact_repeats=inexact_repeats,
        split=len(split),
        split_within_class=sum(_share_a_class(detections, parts) for parts in split),
    )
    return is_repeated, tally


def repeat_warnings(tally: RepeatTally, shards: int) -> list[ReportWarning]:
    """The warnings about repeated images, and about images that are split over files."""
    warnings = []
    if tally.repeats:
        warning = repeat_warning(tally.repeats, "image")
        if tally.inexact_repeats:
            note = " Its detections differed a little; if both sets were meant, join the files."
            warning = replace(warning, message=warning.message + note)
        warnings.append(warning)
    if tally.split:
        warnings.append(_split_warning(tally, shards))
    return warnings


def _split_warning(tally: RepeatTally, shards: int) -> ReportWarning:
    """Cutting one file into shards splits few images, and cutting it by class splits no class."""
    if tally.split_within_class < min(shards, tally.images):
        message = (
            f"The detections of {counted(tally.split, 'image')} lie in several files, and were "
            "scored together."
        )
        return make_warning("images_split", message, suspect=False)
    message = (
        "Several files have detections of the same classes on the same images "
        f"({tally.split_within_class:,} of {tally.images:,}), so they seem to be several models or "
        "checkpoints. Merged as shards of one model, their mAP would mean nothing. Pass --models "
        "to rank them, or --runs for their mean."
    )
    return make_warning("images_split", message)


def _rows_by_file_and_image(
    detections: Instances, files: list[slice], is_wanted: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """For each file in turn, each wanted image with its rows in that file."""
    if not is_wanted.any():
        return
    for file in files:
        rows = file.start + np.flatnonzero(is_wanted[detections.image[file]])
        rows = rows[np.argsort(detections.image[rows], kind="stable")]
        images, firsts = np.unique(detections.image[rows], return_index=True)
        yield from zip(images.tolist(), np.split(rows, firsts[1:]), strict=False)


def _share_a_class(detections: Instances, parts: list[np.ndarray]) -> bool:
    classes = [set(detections.label[rows].tolist()) for rows in parts]
    return sum(map(len, classes)) > len(set().union(*classes))


def _same(detections: Instances, geometry: Geometry, rows: np.ndarray, earlier: np.ndarray) -> bool:
    """For two sets that are alike: whether they differ by no more than rounding."""
    assert detections.score is not None
    return len(rows) == len(earlier) and all(
        np.allclose(np.sort(column[rows], 0), np.sort(column[earlier], 0), ROUNDING, ROUNDING)
        for column in (detections.score, geometry.bounds(detections))
    )


def _alike(
    detections: Instances, geometry: Geometry, rows: np.ndarray, earlier: np.ndarray
) -> bool:
    """Whether nearly every detection of either set has its twin in the other, in any order."""
    score = detections.score
    assert score is not None
    if not np.isclose(len(rows), len(earlier), rtol=1 - TWIN_SHARE):
        return False
    if not np.isclose(score[rows].max(), score[earlier].max(), rtol=SAME_WITHIN):
        return False
    rows = _best(rows, score)
    earlier = _best(earlier, score)
    area = detections.area
    bounds = geometry.bounds(detections)
    room = SAME_WITHIN * np.sqrt(np.abs(area[rows]))[:, None]
    are_twins = (
        (detections.label[rows, None] == detections.label[earlier])
        & np.isclose(score[rows, None], score[earlier], rtol=SAME_WITHIN, atol=0)
        & np.isclose(area[rows, None], area[earlier], rtol=2 * SAME_WITHIN)
        & (np.abs(bounds[rows, None] - bounds[earlier]).max(axis=2) <= room)
    )
    in_rows, in_earlier = np.nonzero(are_twins)
    are_twins[in_rows, in_earlier] = geometry.are_close(
        detections, rows[in_rows], earlier[in_earlier], 4 * SAME_WITHIN
    )
    twin_share = min(are_twins.any(axis=1).mean(), are_twins.any(axis=0).mean())
    return bool(twin_share >= TWIN_SHARE)


def _best(rows: np.ndarray, score: np.ndarray) -> np.ndarray:
    return rows[np.argsort(-score[rows], kind="stable")[:MOST_COMPARED]]
