"""Several files of detections as one. An image's detections may lie in any of them."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from evalkit.errors import InputError, counted, short_list
from evalkit.io.classes import Id
from evalkit.io.repeats import repeat_warning
from evalkit.tasks.detection.data.instances import Instances
from evalkit.tasks.detection.data.raw import (
    IdColumn,
    RawAnnotations,
    RawKeypoints,
    SegmentationChunk,
)
from evalkit.warning_codes import ReportWarning, make_warning

CONVENTIONS = ("box_format", "fixed_boxes", "classes_from", "named_classes", "named_images")
ROUNDING = 1e-4
ABSENT = b"null"
# In another batch, and in bfloat16, one image's detections come out a little otherwise.
SAME_WITHIN, TWIN_SHARE, MOST_COMPARED = 0.02, 0.9, 300


def join_annotations(shards: Sequence[RawAnnotations]) -> RawAnnotations:
    """In the order given, which is the order that breaks ties."""
    filled = [shard for shard in shards if len(shard) or shard.images_in_order] or [shards[0]]
    first, name = filled[0], short_list([shard.path for shard in shards], 2)

    def form(shard: RawAnnotations) -> list[object]:
        return [shard.images_in_order is None, *(getattr(shard, key) for key in CONVENTIONS)]

    with_rows = [shard for shard in filled if len(shard)]
    for shard in with_rows:
        if form(shard) != form(with_rows[0]):
            problem = f"it is written otherwise than {first.path}."
            raise InputError(problem, file=shard.path, fix="Save every part in one format.")
    entries = np.cumsum([0, *(shard.images_in_order or 0 for shard in filled)]).tolist()
    images = [
        IdColumn(s.image.codes, [before + int(n) for n in s.image.values]) if before else s.image
        for s, before in zip(filled, entries, strict=False)
    ]
    starts = np.cumsum([0, *map(len, filled)]).tolist()
    origins = [origin for shard in filled for origin in shard.origins or ()]  # not all have them
    posed = [shard.points for shard in filled if shard.points]
    with_masks = any(shard.segmentations is not None for shard in filled)
    return replace(
        with_rows[0] if with_rows else first,
        path=name,
        parts=list(zip(starts, (shard.path for shard in filled), strict=False)),
        image=_joined_ids(images),
        category=_joined_ids([shard.category for shard in filled]),
        box=np.concatenate([shard.box for shard in filled]),
        score=np.concatenate([shard.score for shard in filled if shard.score is not None]),
        segmentations=[c for shard in filled for c in _chunks(shard)] if with_masks else None,
        points=RawKeypoints(*map(np.concatenate, zip(*posed, strict=True))) if posed else None,
        warnings=[warning for shard in filled for warning in shard.warnings],
        images=[entry for shard in filled for entry in shard.images],
        categories=[entry for shard in filled for entry in shard.categories],
        origins=origins if len(origins) == starts[-1] else None,
        images_in_order=entries[-1] or None,
    )


def _joined_ids(columns: list[IdColumn]) -> IdColumn:
    position: dict[Id, int] = {}
    codes = [c.mapped([position.setdefault(v, len(position)) for v in c.values]) for c in columns]
    return IdColumn(np.concatenate(codes), list(position))


def _chunks(shard: RawAnnotations) -> list[SegmentationChunk]:
    if shard.segmentations is not None or not len(shard):
        return shard.segmentations or []
    return [SegmentationChunk(ABSENT * len(shard), np.full(len(shard), len(ABSENT)))]


def repeated_rows(
    results: RawAnnotations, detections: Instances, warnings: list[ReportWarning]
) -> np.ndarray:
    """Those that give an image again the detections that an earlier file gave it."""
    assert detections.score is not None
    stops = [*(start for start, _ in results.parts[1:]), len(results)]
    seen: dict[int, list[np.ndarray]] = {}
    repeated, repeats, inexact = np.zeros(len(results), bool), 0, False
    for (start, _), stop in zip(results.parts, stops, strict=True):
        order = start + np.argsort(detections.image[start:stop], kind="stable")
        images, firsts = np.unique(detections.image[order], return_index=True)
        for image, rows in zip(images.tolist(), np.split(order, firsts[1:]), strict=False):
            earlier = seen.setdefault(image, [])
            if twins := [others for others in earlier if _alike(detections, rows, others)]:
                inexact |= not _same(detections, rows, twins[0])
                repeated[rows], repeats = True, repeats + (image >= 0)
            else:
                earlier.append(rows)
    if repeats:
        warning = repeat_warning(repeats, "image", len(results.parts))
        if inexact:
            message = " Its detections differed a little; if both sets were meant, join the files."
            warning = replace(warning, message=warning.message + message, suspect=True)
        warnings.append(warning)
    if split := sum(len(parts) > 1 for image, parts in seen.items() if image >= 0):
        warnings.append(_split_warning(seen, detections, split, len(results.parts)))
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
        "shards of one model, whose mAP then means nothing. Evaluate each alone, or give one as "
        "--baseline."
    )
    return make_warning("images_split", message, suspect=True)


def _same(detections: Instances, ours: np.ndarray, theirs: np.ndarray) -> bool:
    """For two sets that are alike: whether they differ by no more than rounding."""
    assert detections.score is not None
    place = detections.box if detections.masks is None else detections.masks.bounds
    return len(ours) == len(theirs) and all(
        np.allclose(np.sort(column[ours], 0), np.sort(column[theirs], 0), ROUNDING, ROUNDING)
        for column in (detections.score, place)
    )


def _alike(detections: Instances, ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether nearly every detection of either side has its twin on the other, in any order."""
    score, masks = detections.score, detections.masks
    assert score is not None
    if not np.isclose(len(ours), len(theirs), 1 - TWIN_SHARE) or not np.isclose(
        score[ours].max(), score[theirs].max(), SAME_WITHIN
    ):
        return False
    ours, theirs = (
        rows[np.argsort(-score[rows], kind="stable")[:MOST_COMPARED]] for rows in (ours, theirs)
    )
    place = detections.box if masks is None else masks.bounds
    room = SAME_WITHIN * np.sqrt(np.abs(detections.area[ours]))[:, None]
    twins = (
        (detections.image[ours[0]] >= 0)
        & (detections.label[ours, None] == detections.label[theirs])
        & np.isclose(score[ours, None], score[theirs], SAME_WITHIN, 0)
        & np.isclose(detections.area[ours, None], detections.area[theirs], 2 * SAME_WITHIN)
        & (np.abs(place[ours, None] - place[theirs]).max(axis=2) <= room)
    )
    if masks is not None and twins.any():
        one, other = np.nonzero(twins)
        iou = masks.iou(ours[one], masks, theirs[other], np.zeros(len(one), bool))
        both = masks.area[ours[one]] + masks.area[theirs[other]]
        apart = np.rint(both * (1 - iou) / (1 + iou))  # the pixels that only one of them covers
        twins[one, other] = apart <= 4 * SAME_WITHIN * masks.area[ours[one]]
    return bool(min(twins.any(axis=1).mean(), twins.any(axis=0).mean()) >= TWIN_SHARE)
