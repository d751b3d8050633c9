"""What a `BoxAccumulator` or `MaskAccumulator` keeps of each batch."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from evalkit.compute.backend import Array
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.batches import all_on_host, backend_of, checked_ids, is_tensor, kept
from evalkit.io.fields import FieldError, id_order
from evalkit.io.samples.repeats import first_occurrences
from evalkit.io.source import InMemorySource
from evalkit.tasks.base import BatchKeeper, Ids, Inputs
from evalkit.tasks.detection.data.masks import checked_masks, stacked_masks
from evalkit.tasks.detection.formats.per_image import FORM, refuse_other_corners, with_plain_boxes
from evalkit.tasks.detection.settings.box_conventions import BoxFormat
from evalkit.tasks.detection.settings.options import DetectionOptions

COLUMNS = ("labels", "scores", "area", "iscrowd", "difficult")


class InstanceKeeper(BatchKeeper[DetectionOptions, tuple[dict[str, Any], dict[str, Any]]]):
    def keep(self, preds: Any, truth: Any, ids: Any) -> list[Any]:
        if not all(isinstance(side, Sequence) for side in (preds, truth)) or len(preds) != len(
            truth
        ):
            problem = "preds and targets are lists of one length, with a dict for each image."
            raise InputError(problem, fix="Put a single image's dict in a list.")
        fields = self.options.matching.geometry.fields
        ours, theirs = (
            self.options.conventions.box_format,
            self.options.with_one_box_format().truth_box_format,
        )
        pairs = [
            (
                _kept_instances(guess, "preds", fields, ours),
                _kept_instances(target, "targets", fields, theirs),
            )
            for guess, target in zip(preds, truth, strict=True)
        ]
        keys = checked_ids(ids, len(pairs)) or _image_ids(preds, truth)
        return [(pair, keys and [keys[n]]) for n, pair in enumerate(pairs)]

    def join(self, parts: list[Any], ids: Ids | None, shards: int, runtime: Runtime) -> Inputs:
        """Every rank gets all targets, and keeps its own predictions."""
        ranks, fields = runtime.ranks, self.options.matching.geometry.fields
        guesses, own = (_on_host([part[side] for part in parts], runtime) for side in (0, 1))
        by_rank = ranks.gather("targets", own)
        first, targets = sum(map(len, by_rank[: ranks.rank])), list(chain(*by_rank))
        keys, truths = ids or list(range(len(targets))), None
        if len(set(keys)) < len(keys):
            compared = "labels", _key_of(fields)
            truths = [repr([np.asarray(t[key]).tolist() for key in compared]) for t in targets]
        rows, warnings = first_occurrences(keys, self.noun, shards, truths)
        rows.sort(key=lambda row: id_order(keys[row]))
        truth = [targets[row] | {"image_id": keys[row]} for row in rows]
        rows = [row for row in rows if first <= row < first + len(guesses)]
        preds = [guesses[row - first] | {"image_id": keys[row]} for row in rows]
        source = InMemorySource("preds", preds, is_share=True)
        return Inputs(InMemorySource("targets", truth), [[source]], warnings=warnings)


def _on_host(entries: list[dict[str, Any]], runtime: Runtime) -> list[dict[str, Any]]:
    values = [value for entry in entries for value in entry.values()]
    arrays = [value.changes if isinstance(value, RunMasks) else value for value in values]
    copies = iter(all_on_host(arrays, one_by_one=runtime.gpu_failure is not None))

    def copy_of(value: Any) -> Any:
        copy = next(copies)
        return value._replace(changes=copy).encoded() if isinstance(value, RunMasks) else copy

    return [{key: copy_of(value) for key, value in entry.items()} for entry in entries]


def _image_ids(*sides: Sequence[Mapping[str, Any]]) -> list[int | str] | None:
    found = [
        checked_ids([entry["image_id"] for entry in side], len(side))
        for side in sides
        if side and all(entry.get("image_id") is not None for entry in side)
    ]
    if found and found[0] != found[-1]:
        problem = f"the predictions are of images {found[0]}, and the targets of {found[-1]}."
        raise InputError(problem, fix="Give both lists in one order.")
    return found[0] if found else None


class RunMasks(NamedTuple):
    """An image's masks as the places where they change down each column, to save memory."""

    changes: Array  # flat positions in (masks, width, height)
    shape: tuple[int, ...]  # masks, height, width

    @classmethod
    def of(cls, masks: Array) -> "RunMasks":
        masks = checked_masks(masks)
        inside = (masks > 0.5).swapaxes(1, 2).reshape(len(masks), -1)
        changed = inside | False
        changed[:, 1:] ^= inside[:, :-1]
        return cls(backend_of(masks).nonzero(changed), tuple(masks.shape))

    def encoded(self) -> list[dict[str, Any]]:
        count, height, width = self.shape
        changes, pixels = self.changes, height * width
        parts = np.split(changes % pixels, changes.searchsorted(np.arange(1, count) * pixels))
        runs = (np.diff(part, prepend=0, append=pixels).tolist() for part in parts)
        size = [height, width]
        from pycocotools.mask import frPyObjects

        return frPyObjects([{"size": size, "counts": r} for r in runs], height, width)


def _key_of(shape: str) -> str:
    return "boxes" if shape == "oriented" else shape


def _kept_instances(
    entry: Any, name: str, shape: str, box_format: BoxFormat | None
) -> dict[str, Any]:
    """One image's dict, with what scoring this `shape` reads."""
    needed = ["labels", _key_of(shape), *(["scores"] if name == "preds" else [])]
    if not isinstance(entry, Mapping) or any(entry.get(key) is None for key in needed):
        raise InputError(f"each image's dict needs {', '.join(needed)}.", file=name, fix=FORM)
    copies = {key: kept(entry[key], name) for key in COLUMNS if entry.get(key) is not None}
    if shape == "oriented":
        refuse_other_corners(entry["boxes"], name)
    if shape != "masks":
        entry = (
            entry if shape == "oriented" else with_plain_boxes(entry, box_format or "xyxy", name)
        )
        own = {"boxes", _key_of(shape)}
        return copies | {key: kept(entry[key], name) for key in own if entry.get(key) is not None}
    masks = entry["masks"]
    if not len(masks) or (isinstance(masks, Sequence) and isinstance(masks[0], Mapping)):
        return copies | {"masks": list(map(dict, masks))}
    try:
        dense = masks.detach() if is_tensor(masks) else stacked_masks(masks, name)
        return copies | {"masks": RunMasks.of(dense)}
    except FieldError as error:
        raise error.at(name) from None
