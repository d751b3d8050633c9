"""Several files of detections as one. An image's detections may lie in any of them."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from msgspec.structs import replace

from evalkit.errors import InputError, counted, short_list
from evalkit.io.fields import Id
from evalkit.io.recognition import Probe
from evalkit.io.repeats import repeat_warning
from evalkit.io.sources import Source
from evalkit.tasks.detection.data.instances import Instances
from evalkit.tasks.detection.data.raw import (
    IdColumn,
    Layout,
    RawAnnotations,
    RawKeypoints,
    SegmentationChunk,
)
from evalkit.tasks.detection.formats.coco_records import Records
from evalkit.tasks.detection.geometry.base import Geometry
from evalkit.tasks.detection.options import DetectionOptions
from evalkit.warning_codes import ReportWarning, make_warning

ROUNDING = 1e-4
# In another batch, and in bfloat16, one image's detections come out a little otherwise.
SAME_WITHIN, TWIN_SHARE, MOST_COMPARED = 0.02, 0.9, 300


def is_empty(source: Source) -> bool:
    probe = Probe(source)
    return probe.kind == "text" and not probe.text


def empty_shard(source: Source, options: DetectionOptions) -> RawAnnotations:
    raw = Records(str(source), False, options.matching.geometry.fields).raw(Layout())
    message = f"{source} is empty, and was taken for a shard without detections."
    return replace(raw, warnings=[make_warning("empty_shard", message)])


def join_annotations(shards: Sequence[RawAnnotations]) -> RawAnnotations:
    """In the order given, which is the order that breaks ties."""
    filled = [s for s in shards if len(s) or s.layout.images == "position"] or [shards[0]]
    with_rows = [shard for shard in filled if len(shard)] or filled[:1]
    for shard in with_rows:
        if shard.layout != with_rows[0].layout:
            problem = f"it is written otherwise than {filled[0].path}."
            raise InputError(problem, file=shard.path, fix="Save every part in one format.")
    images = [shard.image for shard in filled]
    if with_rows[0].layout.images == "position":  # each shard's positions follow the last one's
        before = accumulate((len(shard.images) for shard in filled), initial=0)
        images = [
            IdColumn(c.codes, [n + int(v) for v in c.values])
            for c, n in zip(images, before, strict=False)
        ]
    starts = list(accumulate(map(len, filled[:-1]), initial=0))
    origins = [
        origin._replace(first_row=start + origin.first_row)
        for shard, start in zip(filled, starts, strict=True)
        for origin in shard.origins
    ]
    posed = [shard.points for shard in filled if shard.points]
    with_masks = any(shard.segmentations is not None for shard in filled)
    return replace(
        with_rows[0],
        path=short_list([shard.path for shard in shards], 2),
        shard_starts=starts,
        image=_joined_ids(images),
        category=_joined_ids([shard.category for shard in filled]),
        box=np.concatenate([shard.box for shard in filled]),
        score=np.concatenate([shard.score for shard in filled if shard.score is not None]),
        segmentations=[c for shard in filled for c in _chunks(shard)] if with_masks else None,
        points=RawKeypoints(*map(np.concatenate, zip(*posed, strict=True))) if posed else None,
        warnings=[warning for shard in shards for warning in shard.warnings],
        images=[entry for shard in filled for entry in shard.images],
        categories=[entry for shard in filled for entry in shard.categories],
        origins=origins,
    )


def _joined_ids(columns: list[IdColumn]) -> IdColumn:
    position: dict[Id, int] = {}
    codes = [c.mapped([position.setdefault(v, len(position)) for v in c.values]) for c in columns]
    return IdColumn(np.concatenate(codes), list(position))


def _chunks(shard: RawAnnotations) -> list[SegmentationChunk]:
    if shard.segmentations is not None or not len(shard):
        return shard.segmentations or []
    return [SegmentationChunk(b"", np.zeros((len(shard), 2), np.int64))]


def repeated_rows(
    results: RawAnnotations,
    detections: Instances,
    geometry: Geometry,
    warnings: list[ReportWarning],
) -> np.ndarray:
    """Those that give an image again the detections that an earlier file gave it."""
    assert detections.score is not None
    shards = len(results.shard_starts)
    seen: dict[int, list[np.ndarray]] = {}
    repeated, repeats, inexact = np.zeros(len(results), bool), 0, False
    for start, stop in pairwise([*results.shard_starts, len(results)]):
        order = start + np.argsort(detections.image[start:stop], kind="stable")
        images, firsts = np.unique(detections.image[order], return_index=True)
        for image, rows in zip(images.tolist(), np.split(order, firsts[1:]), strict=False):
            earlier = seen.setdefault(image, [])
            if twins := [
                others for others in earlier if _alike(detections, geometry, rows, others)
            ]:
                inexact |= not _same(detections, geometry, rows, twins[0])
                repeated[rows], repeats = True, repeats + (image >= 0)
            else:
                earlier.append(rows)
    if repeats:
        warning = repeat_warning(repeats, "image", shards)
        if inexact:
            message = " Its detections differed a little; if both sets were meant, join the files."
            warning = replace(warning, message=warning.message + message, suspect=True)
        warnings.append(warning)
    if split := sum(len(parts) > 1 for image, parts in seen.items() if image >= 0):
        warnings.append(_split_warning(seen, detections, split, shards))
    return repeated


def _split_warning(
    seen: dict[int, list[np.ndarray]], detections: Instances, split: int, shards: int
) -> ReportWarning:
    """Cutting one file into shards splits few images, and cutting it by class shares no class."""
    shared = 0
    for image, parts in seen.items():
        if image >= 0 and len(parts) > 1:
            classes = [set(detections.label[rows].tolist()) for rows in parts]
            shared += sum(map(len, classes)) > len(set().union(*classes))
    images = len(seen.keys() - {-1})
    if shared < min(shards, images):
        message = (
            f"The detections of {counted(split, 'image')} lie in several files, and were scored "
            "together."
        )
        return make_warning("images_split", message)
    message = (
        f"Several files have detections of the same classes on the same images ({shared:,} of "
        f"{images:,}), so they seem to be several models or checkpoints. They were merged as "
        "shards of one model, whose mAP then means nothing. Pass --models to rank them, or "
        "--runs for their mean."
    )
    return make_warning("images_split", message, suspect=True)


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
        (detections.image[ours[0]] >= 0)
        & (detections.label[ours, None] == detections.label[theirs])
        & np.isclose(score[ours, None], score[theirs], SAME_WITHIN, 0)
        & np.isclose(detections.area[ours, None], detections.area[theirs], 2 * SAME_WITHIN)
        & (np.abs(place[ours, None] - place[theirs]).max(axis=2) <= room)
    )
    one, other = np.nonzero(twins)
    twins[one, other] = geometry.are_close(detections, ours[one], theirs[other], 4 * SAME_WITHIN)
    return bool(min(twins.any(axis=1).mean(), twins.any(axis=0).mean()) >= TWIN_SHARE)
