"""Several files of detections as one. An image's detections may lie in any of them."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.compute.ranks import Ranks
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_list
from evalkit.io.fields import Id
from evalkit.io.samples.shard_names import empty_shard_warnings
from evalkit.io.source import InMemorySource, Source
from evalkit.tasks.detection.data.raw import (
    IdColumn,
    Layout,
    NumberLists,
    RawAnnotations,
    RawKeypoints,
    RowShare,
    SegmentationChunk,
)
from evalkit.tasks.detection.fields.records import Records
from evalkit.tasks.detection.settings.options import DetectionOptions


class ShardAnnotations(NamedTuple):
    raw: RawAnnotations  # without its rows, if another rank has read it
    rows: int
    first_has_box: bool

    @classmethod
    def of(cls, raw: RawAnnotations) -> "ShardAnnotations":
        return cls(raw, len(raw), not raw.is_sized_by_shapes())

    def outline(self) -> "ShardAnnotations":
        """What the other ranks need: its layout, its tables and the ids that it uses."""
        raw = self.raw
        assert raw.score is not None
        image, category = (IdColumn(c.codes[:0], c.values) for c in (raw.image, raw.category))
        points = raw.points and RawKeypoints(*(column[:0] for column in raw.points))
        numbers = raw.numbers and NumberLists(*(column[:0] for column in raw.numbers))
        empty = replace(raw, image=image, category=category, box=raw.box[:0], score=raw.score[:0])
        segmentations: list[SegmentationChunk] | None = None if raw.segmentations is None else []
        return self._replace(
            raw=replace(
                empty, origins=[], segmentations=segmentations, points=points, numbers=numbers
            )
        )


def read_shards(
    sources: Sequence[Source],
    read: Callable[[Source], RawAnnotations],
    options: DetectionOptions,
    runtime: Runtime,
) -> RawAnnotations:
    """Each rank reads some of the sources, and has the rows of those."""
    first, is_one = sources[0], len(sources) == 1
    if isinstance(first, InMemorySource) and first.is_share:
        sources = [first] * runtime.ranks.size

    def read_one(source: Source) -> ShardAnnotations:
        may_lack = not is_one and _is_empty(source)
        return ShardAnnotations.of(_empty_shard(source, options) if may_lack else read(source))

    parts = runtime.read_own(read_one, ShardAnnotations.outline, sources)
    joined = join_annotations(parts, runtime.ranks)
    return replace(joined, path=parts[0].raw.path, shard_starts=[]) if is_one else joined


def _is_empty(source: Source) -> bool:
    return source.kind == "text" and not source.head


def _empty_shard(source: Source, options: DetectionOptions) -> RawAnnotations:
    raw = Records(str(source), False, options.matching.geometry.field).raw(Layout())
    return replace(raw, warnings=empty_shard_warnings(source))


def join_annotations(parts: Sequence[ShardAnnotations], ranks: Ranks) -> RawAnnotations:
    """In the order given, which is the order that breaks ties."""
    shards = [part.raw for part in parts]
    parts = [p for p in parts if p.rows or p.raw.layout.images == "position"] or parts[:1]
    filled = [part.raw for part in parts]
    with_rows = [part.raw for part in parts if part.rows] or filled[:1]
    for shard in with_rows:
        if shard.layout != with_rows[0].layout:
            problem = f"its format differs from that of {filled[0].path}."
            raise InputError(problem, file=shard.path, fix="Save every part in one format.")
    images = [shard.image for shard in filled]
    if with_rows[0].layout.images == "position":  # each shard's positions follow the last one's
        before = accumulate((len(shard.images) for shard in filled), initial=0)
        images = [
            IdColumn(c.codes, [n + int(v) for v in c.values])
            for c, n in zip(images, before, strict=False)
        ]
    *starts, total = accumulate((part.rows for part in parts), initial=0)
    share = None
    if ranks.size > 1:
        dtype = np.min_scalar_type(total)
        own = [np.arange(n, n + len(s), dtype=dtype) for s, n in zip(filled, starts, strict=True)]
        first_has_box = next((part.first_has_box for part in parts if part.rows), True)
        share = RowShare(ranks, _joined(own), total, first_has_box)
    origins = [
        origin._replace(first_row=start + origin.first_row)
        for shard, start in zip(filled, accumulate(map(len, filled), initial=0), strict=False)
        for origin in shard.origins
    ]
    posed = [shard.points for shard in filled if shard.points]
    listed = [shard.numbers for shard in filled if shard.numbers]
    with_masks = any(shard.segmentations is not None for shard in filled)
    return replace(
        with_rows[0],
        path=short_list([shard.path for shard in shards], 2),
        shard_starts=starts,
        share=share,
        image=_joined_ids(images),
        category=_joined_ids([shard.category for shard in filled]),
        box=_joined([shard.box for shard in filled]),
        score=_joined([shard.score for shard in filled if shard.score is not None]),
        segmentations=[c for shard in filled for c in _chunks(shard)] if with_masks else None,
        points=RawKeypoints(*map(np.concatenate, zip(*posed, strict=True))) if posed else None,
        numbers=NumberLists(*map(np.concatenate, zip(*listed, strict=True))) if listed else None,
        warnings=[warning for shard in shards for warning in shard.warnings],
        images=[entry for shard in filled for entry in shard.images],
        categories=[entry for shard in filled for entry in shard.categories],
        origins=origins,
    )


def _joined(columns: list[np.ndarray]) -> np.ndarray:
    """A rank often has one file, whose rows need no copy."""
    filled = [column for column in columns if len(column)]
    return filled[0] if len(filled) == 1 else np.concatenate(columns)


def _joined_ids(columns: list[IdColumn]) -> IdColumn:
    position: dict[Id, int] = {}
    codes = [c.mapped([position.setdefault(v, len(position)) for v in c.values]) for c in columns]
    return IdColumn(_joined(codes), list(position))


def _chunks(shard: RawAnnotations) -> list[SegmentationChunk]:
    if shard.segmentations is not None or not len(shard):
        return shard.segmentations or []
    return [SegmentationChunk(b"", np.zeros((len(shard), 2), np.int64))]
