"""Several files of detections as one. An image's detections may lie in any of them."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeVar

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
    Origin,
    RawAnnotations,
    RawKeypoints,
    RowShare,
    SegmentationChunk,
)
from evalkit.tasks.detection.fields.records import Records
from evalkit.tasks.detection.settings.options import DetectionOptions

Shapes = TypeVar("Shapes", RawKeypoints, NumberLists)


class _Shard(NamedTuple):
    raw: RawAnnotations  # without its rows, if another rank has read it
    rows: int
    first_has_box: bool

    def outline(self) -> "_Shard":
        """What the other ranks need: its layout, its tables and the ids that it uses."""
        raw = self.raw
        assert raw.score is not None
        without_rows = replace(
            raw,
            image=IdColumn(raw.image.codes[:0], raw.image.values),
            category=IdColumn(raw.category.codes[:0], raw.category.values),
            box=raw.box[:0],
            score=raw.score[:0],
            origins=[],
            segmentations=None if raw.segmentations is None else [],
            points=raw.points and _emptied(raw.points),
            numbers=raw.numbers and _emptied(raw.numbers),
        )
        return self._replace(raw=without_rows)


def read_shards(
    sources: Sequence[Source],
    read: Callable[[Source], RawAnnotations],
    options: DetectionOptions,
    runtime: Runtime,
) -> RawAnnotations:
    """The sources as one. Each rank reads some of them, and has the rows of those."""
    is_one_source = len(sources) == 1
    if isinstance(sources[0], InMemorySource) and sources[0].is_share:
        sources = [sources[0]] * runtime.ranks.size  # on each rank, it holds that rank's part

    def read_shard(source: Source) -> _Shard:
        is_empty_shard = not is_one_source and source.kind == "text" and not source.head
        raw = _empty_shard(source, options) if is_empty_shard else read(source)
        return _Shard(raw, len(raw), first_has_box=not raw.is_sized_by_shapes())

    shards = runtime.read_local(read_shard, _Shard.outline, sources)
    joined = _joined_shards(shards, runtime.ranks)
    if is_one_source:
        return replace(joined, path=shards[0].raw.path, shard_starts=[])
    return joined


def _empty_shard(source: Source, options: DetectionOptions) -> RawAnnotations:
    records = Records(str(source), is_truth=False, field=options.matching.geometry.field)
    return replace(records.raw(Layout()), warnings=empty_shard_warnings(source))


def _joined_shards(all_shards: Sequence[_Shard], ranks: Ranks) -> RawAnnotations:
    """The rows stay in the order given, which is the order that breaks ties."""
    # A list of images without detections still takes up positions.
    shards = [s for s in all_shards if s.rows or s.raw.layout.images == "position"]
    shards = shards or [all_shards[0]]
    parts = [shard.raw for shard in shards]
    first = _first_with_rows(shards)
    *starts, total = accumulate((shard.rows for shard in shards), initial=0)
    share = None
    if ranks.size > 1:
        first_has_box = first.first_has_box or not first.rows
        share = RowShare(ranks, _row_positions(parts, starts, total), total, first_has_box)
    images = [part.image for part in parts]
    if first.raw.layout.images == "position":
        images = _continued_positions(parts)
    return replace(
        first.raw,
        path=short_list([shard.raw.path for shard in all_shards], 2),
        shard_starts=starts,
        share=share,
        image=_joined_ids(images),
        category=_joined_ids([part.category for part in parts]),
        box=_concatenated([part.box for part in parts]),
        score=_concatenated([part.score for part in parts if part.score is not None]),
        segmentations=_joined_segmentations(parts),
        points=_joined_shapes([part.points for part in parts if part.points]),
        numbers=_joined_shapes([part.numbers for part in parts if part.numbers]),
        warnings=[warning for shard in all_shards for warning in shard.raw.warnings],
        images=[entry for part in parts for entry in part.images],
        categories=[entry for part in parts for entry in part.categories],
        origins=_joined_origins(parts),
    )


def _first_with_rows(shards: list[_Shard]) -> _Shard:
    """The first shard that has rows, or else the first. All with rows must have its layout."""
    with_rows = [shard for shard in shards if shard.rows] or shards[:1]
    for shard in with_rows:
        if shard.raw.layout != with_rows[0].raw.layout:
            problem = f"its format differs from that of {shards[0].raw.path}."
            raise InputError(problem, file=shard.raw.path, fix="Save every part in one format.")
    return with_rows[0]


def _row_positions(parts: list[RawAnnotations], starts: list[int], total: int) -> np.ndarray:
    """The position among the rows of all files, for each row that this rank has."""
    dtype = np.min_scalar_type(total)
    return _concatenated(
        [np.arange(n, n + len(part), dtype=dtype) for part, n in zip(parts, starts, strict=True)]
    )


def _continued_positions(parts: list[RawAnnotations]) -> list[IdColumn]:
    """The image columns of lists without ids. Each list's positions follow the last one's."""
    columns = []
    images_before = 0
    for part in parts:
        positions = [images_before + int(position) for position in part.image.values]
        columns.append(IdColumn(part.image.codes, positions))
        images_before += len(part.images)
    return columns


def _joined_origins(parts: list[RawAnnotations]) -> list[Origin]:
    origins = []
    rows_before = 0
    for part in parts:
        origins += [o._replace(first_row=rows_before + o.first_row) for o in part.origins]
        rows_before += len(part)
    return origins


def _joined_ids(columns: list[IdColumn]) -> IdColumn:
    code_of_id: dict[Id, int] = {}
    codes = []
    for column in columns:
        new_codes = [code_of_id.setdefault(value, len(code_of_id)) for value in column.values]
        codes.append(column.mapped(new_codes))
    return IdColumn(_concatenated(codes), list(code_of_id))


def _joined_segmentations(parts: list[RawAnnotations]) -> list[SegmentationChunk] | None:
    """If only some shards were read with their masks, the rows of the others have none."""
    if all(part.segmentations is None for part in parts):
        return None
    chunks = []
    for part in parts:
        if part.segmentations is not None:
            chunks += part.segmentations
        elif len(part):
            chunks.append(SegmentationChunk(b"", np.zeros((len(part), 2), np.int64)))
    return chunks


def _joined_shapes(parts: list[Shapes]) -> Shapes | None:
    if not parts:
        return None
    return type(parts[0])(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


def _emptied(shapes: Shapes) -> Shapes:
    return type(shapes)(*(column[:0] for column in shapes))


def _concatenated(columns: list[np.ndarray]) -> np.ndarray:
    """A rank often has one file, whose rows then need no copy."""
    filled = [column for column in columns if len(column)]
    return filled[0] if len(filled) == 1 else np.concatenate(columns)
