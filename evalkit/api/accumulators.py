"""Batches in, the one-shot report out. Nothing is decided until all of them are there."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, Self, TypeVar, Unpack

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.plan import Plan
from evalkit.api import batches, classify, instance_options, keywords, semantic
from evalkit.api.assess import saved_baseline
from evalkit.api.counted_maps import CountedMap, count_batch, evaluate_counted
from evalkit.api.functions import plan_for, run
from evalkit.api.instances import evaluate_instances
from evalkit.api.report import Report
from evalkit.api.values import Options, refuse_given
from evalkit.core.errors import InputError
from evalkit.core.evidence import Evaluated
from evalkit.core.report import Notice
from evalkit.core.runtime import Runtime
from evalkit.core.sources import Held
from evalkit.core.team import Team
from evalkit.readers import arrays
from evalkit.readers.example_shards import first_rows, mixed_up, repeat_notice
from evalkit.readers.instance_formats import Shape

Part = TypeVar("Part")
Ids = list[int | str]


class _Accumulator(Generic[Part]):
    _task: ClassVar[str]
    _noun: ClassVar[str]

    def __init__(self, options: Options, known: Any, distributed: bool) -> None:
        self._options, self._distributed = keywords.checked(options, known), distributed
        # A mistyped gate should not cost an epoch.
        saved_baseline(plan_for(self._task, self._options), only=True)
        self.reset()

    def reset(self) -> None:
        """Forget every batch."""
        self._parts: list[tuple[Part, Ids | None]] = []
        self._error: Exception | None = None
        self._device = "cpu"
        self._notices: list[Notice] = []

    def merge(self, *others: Self) -> Self:
        """Add the others' batches after this one's own, and return this one."""
        for other in others:
            if type(other) is not type(self) or other is self:
                raise TypeError(f"only another {type(self).__name__} can be merged into this one")
            self._check_mergeable(other)
            self._parts += other._parts
            self._error = self._error or other._error
            self._device = other._device if self._device == "cpu" else self._device
        return self

    def compute(self) -> Report:
        """The report of all batches so far. Under torch.distributed every rank must call this."""
        team = self._team()
        if team is None:
            parts = self._host_parts()
        else:
            with team.together():
                parts = [part for own in team.gather("parts", self._host_parts()) for part in own]
        if not parts:
            raise InputError(f"there are no {self._noun}s.", fix="Call update before compute.")
        if len({ids is None for _, ids in parts}) > 1:
            raise InputError("only some batches have ids.", fix="Give them for all, or for none.")
        ids = None if parts[0][1] is None else [key for _, own in parts for key in own or ()]
        on_torch = self._options.get("backend") != "numpy"
        options = {"device": self._device if on_torch else "cpu"} | self._options

        def evaluate(plan: Plan, runtime: Runtime) -> Evaluated:
            return self._evaluate([part for part, _ in parts], ids, options, plan, runtime)

        return run(self._task, options, evaluate)

    def _team(self) -> Team | None:
        return Team.current() if self._distributed else None

    @contextmanager
    def _taking(self) -> Iterator[None]:
        """Among ranks an error waits for `compute`, where the others would wait for this one."""
        try:
            yield
        except Exception as error:
            if self._team() is None:
                raise
            self._error = self._error or error

    def _add(self, part: Part, ids: Ids | None, sample: Any) -> None:
        self._parts.append((part, ids))
        if getattr(sample, "is_cuda", False):
            self._device = str(sample.device)

    def _host_parts(self) -> list[tuple[Any, Ids | None]]:
        if self._error is not None:
            raise self._error
        return [(self._on_host(part), ids) for part, ids in self._parts]

    def _once_each(self, ids: Ids, first: np.ndarray, plan: Plan) -> tuple[list[int], Plan]:
        """The first row of each id, in the order of the ids, which no batching changes."""
        rows = sorted(set(first.tolist()), key=lambda row: (isinstance(ids[row], str), ids[row]))
        if repeats := len(ids) - len(rows):
            team = self._team()
            notice = repeat_notice(repeats, self._noun, team.size if team else len(ids))
            plan = replace(plan, notices=(*plan.notices, notice))
        return rows, plan

    def _check_mergeable(self, other: Self) -> None:
        """Batches are kept as they came, so the other's options do not matter."""

    def _on_host(self, part: Part) -> Any:
        raise NotImplementedError

    def _evaluate(
        self, parts: list[Any], ids: Ids | None, options: Options, plan: Plan, runtime: Runtime
    ) -> Evaluated:
        raise NotImplementedError


class ClassificationAccumulator(_Accumulator[tuple[Any, Any]]):
    """Takes the options of `classify`. With `distributed=False`, each rank is on its own."""

    _task, _noun = "classify", "example"

    def __init__(
        self, *, distributed: bool = True, **options: Unpack[keywords.Classification]
    ) -> None:
        super().__init__(options, keywords.Classification, distributed)
        classify.task_options(self._options)

    def update(self, preds: Any, labels: Any, ids: Any = None) -> None:
        """Scores (N, C) or (N,), or classes (N,); labels (N,) or (N, C). An id counts once."""
        with self._taking():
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
        self, parts: list[Any], ids: Ids | None, options: Options, plan: Plan, runtime: Runtime
    ) -> Evaluated:
        both: dict[str, Any] = {
            name: arrays.join_batches([part[side] for part in parts], name)
            for side, name in enumerate(("preds", "labels"))
        }
        plan = replace(plan, notices=tuple(self._notices))
        if ids is not None:
            rows, plan = self._once_each(ids, first_rows(ids, both["labels"], "ids"), plan)
            both = {name: values[rows] for name, values in both.items()}
            both["id"] = [str(ids[row]) for row in rows]
        named = {"id": both["id"]} if ids else {}
        preds, labels = (Held(name, {name: both[name]} | named) for name in ("preds", "labels"))
        return classify.evaluate_examples([preds], labels, options, plan, runtime)


class _InstanceAccumulator(_Accumulator[tuple[dict[str, Any], dict[str, Any]]]):
    _noun = "image"
    _shape: ClassVar[Shape]

    def update(
        self,
        preds: Sequence[Mapping[str, Any]],
        targets: Sequence[Mapping[str, Any]],
        ids: Any = None,
    ) -> None:
        """A dict for each image. The ids, by default the dicts' `image_id`, count once each."""
        with self._taking():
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
        self, parts: list[Any], ids: Ids | None, options: Options, plan: Plan, runtime: Runtime
    ) -> Evaluated:
        keys: Ids = ids or list(range(len(parts)))
        first = first_rows(keys, None, "ids")
        for row in np.flatnonzero(first != np.arange(len(first))):
            ours, theirs = parts[row][1], parts[first[row]][1]
            if not all(np.array_equal(ours[key], theirs[key]) for key in ("labels", self._shape)):
                raise mixed_up(keys[row], "ids")
        rows, plan = self._once_each(keys, first, plan)
        preds, truth = (
            Held(name, [parts[row][side] | {"image_id": keys[row]} for row in rows])
            for side, name in enumerate(("preds", "targets"))
        )
        options = {**options, "truth_box_format": options.get("box_format")}
        return evaluate_instances(truth, [preds], options, plan, runtime, self._shape)


class BoxAccumulator(_InstanceAccumulator):
    """For dicts of `boxes`, `labels` and `scores`; targets may have `area` and `iscrowd`.

    It takes the options of `detect`. `box_format` (xyxy) is that of both sides.
    """

    _task = "detect"
    _shape = "boxes"

    def __init__(self, *, distributed: bool = True, **options: Unpack[keywords.Boxes]) -> None:
        super().__init__(options, keywords.Boxes, distributed)
        instance_options.engine_options(self._options)


class MaskAccumulator(_InstanceAccumulator):
    """As `BoxAccumulator`, with `masks`: (N, H, W) or (N, 1, H, W), set where above 0.5."""

    _task = "segment"
    _shape = "masks"

    def __init__(self, *, distributed: bool = True, **options: Unpack[keywords.Instances]) -> None:
        super().__init__(options, keywords.Instances, distributed)
        instance_options.engine_options(self._options)


class LabelMapAccumulator(_Accumulator[CountedMap]):
    """Takes the options of `segment`. It counts on the batch's device, and keeps no pixels."""

    _task, _noun = "segment", "image"

    def __init__(self, *, distributed: bool = True, **options: Unpack[keywords.LabelMaps]) -> None:
        super().__init__(options, keywords.LabelMaps, distributed)
        refuse_given(options, ["images"], "an accumulator of label maps")
        semantic.task_options(self._options), semantic.reading_options(self._options)

    def update(self, preds: Any, labels: Any, ids: Any = None) -> None:
        """Scores (N, C, H, W), or one value a pixel; labels (N, H, W). Or lists of images."""
        with self._taking():
            counted = count_batch(preds, labels, self._options)
            keys = batches.checked_ids(ids, len(counted))
            for number, image in enumerate(counted):
                self._add(
                    image, keys and [keys[number]], labels[0] if isinstance(preds, list) else preds
                )

    def _check_mergeable(self, other: Self) -> None:
        if any(
            self._options.get(key) != other._options.get(key) for key in ("threshold", "resize")
        ):
            raise InputError(
                "these counted with another threshold or resize.", fix="Make them alike."
            )

    def _on_host(self, part: CountedMap) -> CountedMap:
        return part

    def _evaluate(
        self, parts: list[Any], ids: Ids | None, options: Options, plan: Plan, runtime: Runtime
    ) -> Evaluated:
        names = None
        if ids is not None:
            checksums = np.array([part.checksum for part in parts])
            rows, plan = self._once_each(ids, first_rows(ids, checksums, "ids"), plan)
            parts, names = [parts[row] for row in rows], [str(ids[row]) for row in rows]
        return evaluate_counted(parts, names, options, plan, runtime)
