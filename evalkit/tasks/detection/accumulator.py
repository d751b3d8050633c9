"""What a `BoxAccumulator` or `MaskAccumulator` keeps of each batch."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.batches import all_on_host, checked_ids
from evalkit.io.fields import Id, id_order
from evalkit.io.samples.repeats import first_occurrences
from evalkit.io.source import InMemorySource
from evalkit.tasks.base import BatchKeeper, Ids, Inputs
from evalkit.tasks.detection.data.dense_masks import RunMasks
from evalkit.tasks.detection.fields.arrays import copies_of
from evalkit.tasks.detection.fields.base import FieldReader, field_reader
from evalkit.tasks.detection.formats.per_image import FORM
from evalkit.tasks.detection.settings.box_conventions import BoxFormat
from evalkit.tasks.detection.settings.options import DetectionOptions

COLUMNS = ("labels", "scores", "area", "iscrowd", "difficult")
KeptArrays = dict[str, Any]


class KeptImage(NamedTuple):
    """Copies of one image's arrays, still on their device."""

    preds: KeptArrays
    truth: KeptArrays


class InstanceKeeper(BatchKeeper[DetectionOptions, KeptImage]):
    """Keeps each image's arrays, and hands them on as two lists of images."""

    def keep(self, preds: Any, truth: Any, ids: Any) -> list[tuple[KeptImage, Ids | None]]:
        are_lists = isinstance(preds, Sequence) and isinstance(truth, Sequence)
        if not are_lists or len(preds) != len(truth):
            problem = "preds and targets are lists of one length, with a dict for each image."
            raise InputError(problem, fix="Put a single image's dict in a list.")
        field = self.options.matching.geometry.field
        pred_shapes = field_reader(field, is_truth=False)
        truth_shapes = field_reader(field, is_truth=True)
        pred_format = self.options.conventions.box_format or "xyxy"
        truth_format = self.options.with_one_box_format().truth_box_format or "xyxy"
        images = []
        for pred_entry, truth_entry in zip(preds, truth, strict=True):
            kept_preds = _kept_arrays(pred_entry, pred_shapes, pred_format)
            kept_truth = _kept_arrays(truth_entry, truth_shapes, truth_format)
            images.append(KeptImage(kept_preds, kept_truth))
        keys = checked_ids(ids, len(images)) or _image_ids(preds, truth)
        if not keys:
            return [(image, None) for image in images]
        return [(image, [key]) for image, key in zip(images, keys, strict=True)]

    def join(
        self, parts: list[KeptImage], ids: Ids | None, shards: int, runtime: Runtime
    ) -> Inputs:
        """Every rank gets all targets, and keeps its own predictions."""
        ranks = runtime.ranks
        local_preds = _on_host([part.preds for part in parts], runtime)
        local_truth = _on_host([part.truth for part in parts], runtime)
        truth_by_rank = ranks.gather("targets", local_truth)
        all_truth = list(chain(*truth_by_rank))
        first_local = sum(map(len, truth_by_rank[: ranks.rank]))

        keys = ids or list(range(len(all_truth)))
        descriptions = self._descriptions(all_truth) if len(set(keys)) < len(keys) else None
        rows, warnings = first_occurrences(keys, self.noun, shards, descriptions)
        rows.sort(key=lambda row: id_order(keys[row]))

        truth = [all_truth[row] | {"image_id": keys[row]} for row in rows]
        local_rows = [row for row in rows if 0 <= row - first_local < len(local_preds)]
        preds = [local_preds[row - first_local] | {"image_id": keys[row]} for row in local_rows]
        pred_source = InMemorySource("preds", preds, is_share=True)
        return Inputs(InMemorySource("targets", truth), [[pred_source]], warnings=warnings)

    def _descriptions(self, truth: list[KeptArrays]) -> list[str]:
        """Each image's objects as text, to tell whether two images with one id are the same."""
        keys = "labels", self.options.matching.geometry.field.entry_key
        return [repr([np.asarray(entry[key]).tolist() for key in keys]) for entry in truth]


def _kept_arrays(entry: Any, shapes: FieldReader, box_format: BoxFormat) -> KeptArrays:
    """Copies of what the evaluation reads from one image's dict."""
    name = "targets" if shapes.is_truth else "preds"
    needed = ["labels", shapes.field.entry_key]
    if not shapes.is_truth:
        needed.append("scores")
    if not isinstance(entry, Mapping) or any(entry.get(key) is None for key in needed):
        raise InputError(f"each image's dict needs {', '.join(needed)}.", file=name, fix=FORM)
    return {**copies_of(entry, COLUMNS, name), **shapes.kept(entry, box_format, name)}


def _on_host(entries: list[KeptArrays], runtime: Runtime) -> list[KeptArrays]:
    """The entries with their arrays on the host. All are copied there in one go."""
    values = [value for entry in entries for value in entry.values()]
    arrays = [value.changes if isinstance(value, RunMasks) else value for value in values]
    copies = iter(all_on_host(arrays, one_by_one=runtime.gpu_failure is not None))

    def copy_of(value: Any) -> Any:
        copy = next(copies)
        if isinstance(value, RunMasks):
            return value._replace(changes=copy).encoded()
        return copy

    return [{key: copy_of(value) for key, value in entry.items()} for entry in entries]


def _image_ids(preds: Sequence[Any], truth: Sequence[Any]) -> list[Id] | None:
    """The `image_id` of each image, if either side has them. If both do, they must agree."""
    pred_ids = _stated_ids(preds)
    truth_ids = _stated_ids(truth)
    if pred_ids and truth_ids and pred_ids != truth_ids:
        problem = f"the predictions are of images {pred_ids}, and the targets of {truth_ids}."
        raise InputError(problem, fix="Give both lists in one order.")
    return pred_ids or truth_ids


def _stated_ids(entries: Sequence[Mapping[str, Any]]) -> list[Id] | None:
    if not entries or any(entry.get("image_id") is None for entry in entries):
        return None
    return checked_ids([entry["image_id"] for entry in entries], len(entries))
