"""What a `BoxAccumulator` or `MaskAccumulator` keeps of each batch."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from evalkit.compute.backend import Array
from evalkit.errors import InputError
from evalkit.io.batches import backend_of, checked_ids, is_tensor, kept, on_host
from evalkit.io.fields import FieldError, id_order
from evalkit.io.repeats import first_occurrences
from evalkit.io.sources import InMemorySource
from evalkit.tasks.base import BatchKeeper, Ids, Inputs
from evalkit.tasks.detection.box_conventions import BoxFormat
from evalkit.tasks.detection.data.masks import checked_masks, stacked_masks
from evalkit.tasks.detection.formats.per_image import FORM, refuse_other_corners, with_plain_boxes
from evalkit.tasks.detection.options import DetectionOptions

COLUMNS = ("labels", "scores", "area", "iscrowd", "difficult")


class InstanceKeeper(BatchKeeper[DetectionOptions, tuple[dict[str, Any], dict[str, Any]]]):
    def keep(self, preds: Any, truth: Any, ids: Any) -> tuple[list[Any], Any]:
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
        parts = [(pair, keys and [keys[n]]) for n, pair in enumerate(pairs)]
        return parts, pairs[0][0]["scores"] if pairs else None

    def on_host(self, part: tuple[dict[str, Any], dict[str, Any]]) -> list[dict[str, Any]]:
        return [
            {k: v.encoded() if isinstance(v, RunMasks) else on_host(v) for k, v in side.items()}
            for side in part
        ]

    def join(self, parts: list[Any], ids: Ids | None, shards: int) -> Inputs:
        keys, fields = ids or list(range(len(parts))), self.options.matching.geometry.fields
        truths = (
            [
                repr([np.asarray(truth[k]).tolist() for k in ("labels", _key_of(fields))])
                for _, truth in parts
            ]
            if len(set(keys)) < len(keys)
            else None
        )
        rows, warnings = first_occurrences(keys, self.noun, shards, truths)
        rows.sort(key=lambda row: id_order(keys[row]))
        preds, truth = (
            InMemorySource(name, [parts[row][side] | {"image_id": keys[row]} for row in rows])
            for side, name in enumerate(("preds", "targets"))
        )
        return Inputs(truth, [[preds]], warnings=warnings)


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
    """An image's masks by where they change, down each column: a hundredth of their pixels."""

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
        changes, pixels = on_host(self.changes), height * width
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
