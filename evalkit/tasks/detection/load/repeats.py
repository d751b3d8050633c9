"""Images whose detections lie in several files: repeats, parts, or other models' detections."""

from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from evalkit.compute.ranks import Ranks
from evalkit.errors import counted
from evalkit.io.samples.repeats import repeat_warning
from evalkit.tasks.detection.data.instances import Instances
from evalkit.tasks.detection.geometry.base import Geometry
from evalkit.warning_codes import ReportWarning, make_warning

ROUNDING = 1e-4
# In another batch, and in bfloat16, one image's detections come out slightly different.
SAME_WITHIN, TWIN_SHARE, MOST_COMPARED = 0.02, 0.9, 300


def repeated_rows(
    detections: Instances, starts: list[int], images: int, geometry: Geometry, ranks: Ranks
) -> tuple[np.ndarray, list[ReportWarning]]:
    """The rows that repeat an image's detections from an earlier file.

    `starts` has the first row of each file. All rows of an image are on one rank.
    """
    files = [slice(*ends) for ends in pairwise([*starts, len(detections)])]
    in_files = np.zeros(images + 1, np.int64)  # the last is for unknown images
    for file in files:
        in_files[detections.image[file]] += 1  # once, however often the image comes
    in_files[-1] = 0
    seen: dict[int, list[np.ndarray]] = {}
    repeated, repeats, inexact = np.zeros(len(detections), bool), 0, 0
    for file in files if in_files.max() > 1 else ():
        order = file.start + np.flatnonzero(in_files[detections.image[file]] > 1)
        order = order[np.argsort(detections.image[order], kind="stable")]
        own, firsts = np.unique(detections.image[order], return_index=True)
        for image, rows in zip(own.tolist(), np.split(order, firsts[1:]), strict=False):
            earlier = seen.setdefault(image, [])
            if twins := [other for other in earlier if _alike(detections, geometry, rows, other)]:
                inexact += not _same(detections, geometry, rows, twins[0])
                repeated[rows], repeats = True, repeats + 1
            else:
                earlier.append(rows)
    split = [parts for parts in seen.values() if len(parts) > 1]
    shared = sum(_share_a_class(detections, parts) for parts in split)
    counts = np.array([repeats, inexact, len(split), shared, np.count_nonzero(in_files)])
    return repeated, _warnings(len(files), *ranks.total("repeats", counts).tolist())


def _share_a_class(detections: Instances, parts: list[np.ndarray]) -> bool:
    classes = [set(detections.label[rows].tolist()) for rows in parts]
    return sum(map(len, classes)) > len(set().union(*classes))


def _warnings(
    shards: int, repeats: int, inexact: int, split: int, shared: int, images: int
) -> list[ReportWarning]:
    warnings = [repeat_warning(repeats, "image")] if repeats else []
    if inexact:
        message = " Its detections differed a little; if both sets were meant, join the files."
        warnings = [replace(warnings[0], message=warnings[0].message + message)]
    return warnings + ([_split_warning(shards, split, shared, images)] if split else [])


def _split_warning(shards: int, split: int, shared: int, images: int) -> ReportWarning:
    """Cutting one file into shards splits few images, and cutting it by class shares no class."""
    if shared < min(shards, images):
        message = (
            f"The detections of {counted(split, 'image')} lie in several files, and were scored "
            "together."
        )
        return make_warning("images_split", message, suspect=False)
    message = (
        f"Several files have detections of the same classes on the same images ({shared:,} of "
        f"{images:,}), so they seem to be several models or checkpoints. Merged as "
        "shards of one model, their mAP would mean nothing. Pass --models to rank them, or "
        "--runs for their mean."
    )
    return make_warning("images_split", message)


def _same(detections: Instances, geometry: Geometry, ours: np.ndarray, theirs: np.ndarray) -> bool:
    """For two sets that are alike: whether they differ by no more than rounding."""
    assert detections.score is not None
    place = geometry.bounds(detections)
    return len(ours) == len(theirs) and all(
        np.allclose(np.sort(column[ours], 0), np.sort(column[theirs], 0), ROUNDING, ROUNDING)
        for column in (detections.score, place)
    )


def _alike(detections: Instances, geometry: Geometry, ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether nearly every detection of either side has its twin on the other, in any order."""
    score = detections.score
    assert score is not None
    if not np.isclose(len(ours), len(theirs), 1 - TWIN_SHARE) or not np.isclose(
        score[ours].max(), score[theirs].max(), SAME_WITHIN
    ):
        return False
    ours, theirs = (
        rows[np.argsort(-score[rows], kind="stable")[:MOST_COMPARED]] for rows in (ours, theirs)
    )
    place = geometry.bounds(detections)
    room = SAME_WITHIN * np.sqrt(np.abs(detections.area[ours]))[:, None]
    twins = (
        (detections.label[ours, None] == detections.label[theirs])
        & np.isclose(score[ours, None], score[theirs], SAME_WITHIN, 0)
        & np.isclose(detections.area[ours, None], detections.area[theirs], 2 * SAME_WITHIN)
        & (np.abs(place[ours, None] - place[theirs]).max(axis=2) <= room)
    )
    one, other = np.nonzero(twins)
    twins[one, other] = geometry.are_close(detections, ours[one], theirs[other], 4 * SAME_WITHIN)
    return bool(min(twins.any(axis=1).mean(), twins.any(axis=0).mean()) >= TWIN_SHARE)
