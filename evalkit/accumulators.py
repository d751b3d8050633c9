"""Batches in, the one-shot report out. Nothing is decided until all of them are there."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Unpack

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.samples import TaskResult
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io import tensors
from evalkit.io.repeats import first_rows, mixed_up
from evalkit.io.sources import InMemorySource
from evalkit.tasks.detection.formats.base import Shape
from evalkit.wiring import batches, classify, instance_options, keywords, semantic
from evalkit.wiring.accumulator import Accumulator, Ids
from evalkit.wiring.argument_types import truth_argument
from evalkit.wiring.counted_maps import CountedMap, count_batch, evaluate_counted
from evalkit.wiring.instances import evaluate_instances
from evalkit.wiring.values import Options, refuse_given


class ClassificationAccumulator(Accumulator[tuple[Any, Any]]):
    """Takes the options of `classify`. With `distributed=False`, each rank is on its own."""

    _task, _noun = "classify", "example"

    def __init__(
        self, *, distributed: bool = True, **options: Unpack[keywords.Classification]
    ) -> None:
        super().__init__(options, keywords.Classification, distributed)
        classify.task_options(self._options)

    def update(self, preds: Any, labels: Any = None, ids: Any = None, *, truth: Any = None) -> None:
        """Scores (N, C) or (N,), or classes (N,); labels (N,) or (N, C). An id counts once.

        `truth` is another name for `labels`.
        """
        with self._taking():
            labels = truth_argument("labels", labels, truth)
            preds, labels = batches.kept(preds, "preds"), batches.kept(labels, "labels")
            if not labels.ndim:  # squeeze() on a batch of one
                labels = labels[None]
            if not preds.ndim or (preds.ndim == 1 and len(labels) == 1 < len(preds)):
                preds = preds[None]
            if len(preds) != len(labels):
                raise InputError(
                    f"a batch has {len(preds)} predictions and {len(labels)} labels.",
                    fix="Give the predictions first, with one row for each label.",
                )
            if len(labels):
                self._add((preds, labels), batches.checked_ids(ids, len(labels)), preds)

    def _on_host(self, part: tuple[Any, Any]) -> list[np.ndarray]:
        sides = map(batches.on_host, part)
        return [side.reshape(len(side)) if side.size == len(side) else side for side in sides]

    def _evaluate(
        self,
        parts: list[Any],
        ids: Ids | None,
        options: Options,
        plan: AnalysisPlan,
        runtime: Runtime,
    ) -> TaskResult:
        both: dict[str, Any] = {
            name: tensors.join_batches([part[side] for part in parts], name)
            for side, name in enumerate(("preds", "labels"))
        }
        plan = replace(plan, warnings=(*plan.warnings, *self._warnings))
        if ids is not None:
            rows, plan = self._once_each(ids, first_rows(ids, both["labels"], "ids"), plan)
            both = {name: values[rows] for name, values in both.items()}
            both["id"] = [str(ids[row]) for row in rows]
        named = {"id": both["id"]} if ids else {}
        preds, labels = (
            InMemorySource(name, {name: both[name]} | named) for name in ("preds", "labels")
        )
        return classify.evaluate_examples([preds], labels, options, plan, runtime)


class _InstanceAccumulator(Accumulator[tuple[dict[str, Any], dict[str, Any]]]):
    _noun = "image"
    _shape: ClassVar[Shape]

    def update(
        self,
        preds: Sequence[Mapping[str, Any]],
        targets: Sequence[Mapping[str, Any]] | None = None,
        ids: Any = None,
        *,
        truth: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """A dict for each image. The ids, by default the dicts' `image_id`, count once each.

        `truth` is another name for `targets`.
        """
        with self._taking():
            targets = truth_argument("targets", targets, truth)
            listed = all(isinstance(side, Sequence) for side in (preds, targets))
            if not listed or len(preds) != len(targets):
                problem = "preds and targets are lists of one length, with a dict for each image."
                raise InputError(problem, fix="Put a single image's dict in a list.")
            pairs = [
                (
                    batches.kept_instances(guess, "preds", self._shape),
                    batches.kept_instances(target, "targets", self._shape),
                )
                for guess, target in zip(preds, targets, strict=True)
            ]
            keys = batches.checked_ids(ids, len(pairs)) or batches.image_ids(preds, targets)
            for number, pair in enumerate(pairs):
                self._add(pair, keys and [keys[number]], pair[0]["scores"])

    def _on_host(self, part: tuple[dict[str, Any], dict[str, Any]]) -> list[dict[str, Any]]:
        return [{key: batches.on_host(value) for key, value in side.items()} for side in part]

    def _evaluate(
        self,
        parts: list[Any],
        ids: Ids | None,
        options: Options,
        plan: AnalysisPlan,
        runtime: Runtime,
    ) -> TaskResult:
        keys: Ids = ids or list(range(len(parts)))
        first = first_rows(keys, None, "ids")
        for row in np.flatnonzero(first != np.arange(len(first))):
            ours, theirs = parts[row][1], parts[first[row]][1]
            if not all(np.array_equal(ours[key], theirs[key]) for key in ("labels", self._shape)):
                raise mixed_up(keys[row], "ids")
        rows, plan = self._once_each(keys, first, plan)
        preds, truth = (
            InMemorySource(name, [parts[row][side] | {"image_id": keys[row]} for row in rows])
            for side, name in enumerate(("preds", "targets"))
        )
        if options.get("truth_box_format") is None:
            linked = {"truth_box_format": options.get("box_format"), "one_box_format": True}
            options = {**options, **linked}
        return evaluate_instances(truth, [preds], options, plan, runtime, self._shape)


class BoxAccumulator(_InstanceAccumulator):
    """For dicts of `boxes`, `labels` and `scores`; targets may have `area` and `iscrowd`.

    It takes the options of `detect`. `box_format` (xyxy) is that of both sides, unless
    `truth_box_format` gives the targets' own.
    """

    _task = "detect"
    _shape = "boxes"

    def __init__(self, *, distributed: bool = True, **options: Unpack[keywords.Boxes]) -> None:
        super().__init__(options, keywords.Boxes, distributed)
        instance_options.reading_options(self._options)
        instance_options.engine_options(self._options)


class MaskAccumulator(_InstanceAccumulator):
    """As `BoxAccumulator`, with `masks`: (N, H, W) or (N, 1, H, W), set where above 0.5."""

    _task = "segment"
    _shape = "masks"

    def __init__(self, *, distributed: bool = True, **options: Unpack[keywords.Instances]) -> None:
        super().__init__(options, keywords.Instances, distributed)
        instance_options.engine_options(self._options)


class LabelMapAccumulator(Accumulator[CountedMap]):
    """Takes the options of `segment`. It counts on the batch's device, and keeps no pixels."""

    _task, _noun, _used_early = "segment", "image", ("threshold", "resize")

    def __init__(self, *, distributed: bool = True, **options: Unpack[keywords.LabelMaps]) -> None:
        super().__init__(options, keywords.LabelMaps, distributed)
        refuse_given(options, ["images"], "an accumulator of label maps")
        semantic.task_options(self._options), semantic.reading_options(self._options)

    def update(self, preds: Any, labels: Any = None, ids: Any = None, *, truth: Any = None) -> None:
        """Scores (N, C, H, W), or one value a pixel; labels (N, H, W). Or lists of images.

        `truth` is another name for `labels`.
        """
        with self._taking():
            labels = truth_argument("labels", labels, truth)
            counted = count_batch(preds, labels, self._options)
            keys = batches.checked_ids(ids, len(counted))
            for number, image in enumerate(counted):
                self._add(
                    image, keys and [keys[number]], labels[0] if isinstance(preds, list) else preds
                )

    def _on_host(self, part: CountedMap) -> CountedMap:
        return part

    def _evaluate(
        self,
        parts: list[Any],
        ids: Ids | None,
        options: Options,
        plan: AnalysisPlan,
        runtime: Runtime,
    ) -> TaskResult:
        names = None
        if ids is not None:
            checksums = np.array([part.checksum for part in parts])
            rows, plan = self._once_each(ids, first_rows(ids, checksums, "ids"), plan)
            parts, names = [parts[row] for row in rows], [str(ids[row]) for row in rows]
        return evaluate_counted(parts, names, options, plan, runtime)
