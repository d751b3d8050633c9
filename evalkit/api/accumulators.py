"""Evaluating batch by batch, in a validation loop and across ranks.

Nothing is decided until all batches are there, so any batching gives the same report.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, Self

from msgspec.structs import replace

from evalkit.api.keywords import Function, with_keywords
from evalkit.api.report import Report
from evalkit.compute.fallback import with_cpu_fallback
from evalkit.compute.ranks import ALONE, ProcessGroup, Ranks
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.batches import gpu_of, on_cpu
from evalkit.options.declaration import Option, given_values
from evalkit.options.values import checked_type
from evalkit.pipeline.baseline import saved_baseline
from evalkit.pipeline.evaluation import check_early
from evalkit.pipeline.job import choose_task, make_job
from evalkit.pipeline.run import run_once
from evalkit.pipeline.steps import Finished
from evalkit.tasks.base import BatchKeeper, Ids, Inputs, Task, help_terms, options_of, tasks_of
from evalkit.tasks.classification.accumulator import ExampleKeeper
from evalkit.tasks.classification.task import CLASSIFICATION
from evalkit.tasks.detection.accumulator import InstanceKeeper
from evalkit.tasks.detection.task import DETECTION_TASKS
from evalkit.tasks.semantic.accumulator import LabelMapKeeper
from evalkit.tasks.semantic.task import LABEL_TENSORS
from evalkit.warning_codes import CODES, ReportWarning

NEVER_ASKED = ("all_crowd",)  # the first batches may hold nothing else
BOX_TASKS = [DETECTION_TASKS[name] for name in ("keypoints", "oriented", "boxes")]
MASK_TASKS = [DETECTION_TASKS[name] for name in ("boundary", "masks")]


def _keywords_of(tasks: Sequence[Task[Any, Any]]) -> dict[str, Option]:
    return {k: option for k, option in options_of(tasks).items() if not option.files_only}


def takes_keywords_of(*tasks: Task[Any, Any]) -> Callable[[Function], Function]:
    terms = help_terms(tasks_of(tasks[0].command)) | {"baseline": "its report"}
    return with_keywords(_keywords_of(tasks), terms)


class Accumulator:
    def __init__(
        self,
        tasks: Sequence[Task[Any, Any]],  # the last is used, unless a keyword selects another
        keeper: type[BatchKeeper[Any, Any]],
        keywords: Mapping[str, Any],
        distributed: bool,
    ) -> None:
        given = given_values(Report._unwrapping_baseline(keywords), _keywords_of(tasks))
        self._distributed = checked_type("distributed", distributed, bool, "")
        self._job = make_job(choose_task(tasks, None, given), Inputs(None, []), given)
        plan = replace(self._job.plan, allow=self._job.plan.allow.union(NEVER_ASKED))
        self._job = self._job._replace(plan=plan)
        check_early(self._job)
        saved_baseline(self._job.plan, only=True)
        placement = {k: getattr(self._job.shared, k) for k in ("device", "backend")}
        self._placement = {k: value for k, value in placement.items() if value is not None}
        self._keeper = keeper(self._job.options, self._job.shared.backend)
        self.reset()

    def reset(self) -> None:
        """Forget every batch."""
        self._parts: list[tuple[Any, Ids | None]] = []
        self._error: Exception | None = None
        self._device, self._merged = "cpu", 1
        self._warnings: list[ReportWarning] = []

    def merge(self, *others: Self) -> Self:
        """Add the others' batches after this one's own, and return this one."""
        for other in others:
            if type(other) is not type(self) or other is self:
                raise TypeError(f"only another {type(self).__name__} can be merged into this one")
            for name in self._keeper.applied_options:
                if getattr(self._job.options, name) != getattr(other._job.options, name):
                    raise InputError(
                        f"these accumulators were made with different values of {name}.",
                        fix="Give all of them the same value.",
                    )
            self._parts += other._parts
            self._merged += other._merged
            self._error = self._error or other._error
            self._device = other._device if self._device == "cpu" else self._device
        return self

    def compute(self) -> Report:
        """The report of all batches so far. Under torch.distributed every rank must call this."""
        shared, ranks = self._job.shared, self._ranks()
        runtime = Runtime(shared.device, shared.backend, ranks=ranks, default_device=self._device)
        return Report._warning(with_cpu_fallback(self._evaluate, runtime))

    def _evaluate(self, runtime: Runtime) -> Finished:
        if self._error is not None:
            raise self._error
        ranks = runtime.ranks
        every = list(chain(*ranks.gather("ids", [ids for _, ids in self._parts])))
        if not every:
            raise InputError(
                f"there are no {self._keeper.noun}s.", fix="Call update before compute."
            )
        if len({ids is None for ids in every}) > 1:
            raise InputError("only some batches have ids.", fix="Give them for all, or for none.")
        ids = None if every[0] is None else [key for own in every for key in own or ()]
        shards = ranks.count("shards", self._merged)
        inputs = self._keeper.join([part for part, _ in self._parts], ids, shards, runtime)
        warnings = [
            *dict.fromkeys(chain(*ranks.gather("warnings", self._warnings))),
            *inputs.warnings,
        ]
        return run_once(self._job._replace(inputs=inputs._replace(warnings=warnings)), runtime)

    def _update(self, preds: Any, truth: Any, ids: Any) -> None:
        def keep(runtime: Runtime) -> None:
            if failure := runtime.gpu_failure:
                warning = failure.warning("at least one batch was taken to the CPU")
                self._warnings = list(dict.fromkeys([*self._warnings, warning]))
            self._parts += self._keeper.keep(*(on_cpu(batch) if failure else batch))

        with self._deferring_errors():
            batch = preds, truth, ids
            gpu = gpu_of(batch[:2])
            with_cpu_fallback(keep, Runtime(default_device=gpu or "cpu"))
            self._device = gpu or self._device

    def _alone(self, start: int) -> "Accumulator":
        """This rank's parts from `start` on, without the gates and analyses of the whole set."""
        alone = copy.copy(self)
        alone.reset()
        alone._parts, alone._device, alone._distributed = self._parts[start:], self._device, False
        plain = make_job(self._job.task, Inputs(None, []), self._placement)
        any_input = replace(plain.plan, allow=frozenset(CODES))  # one batch shows no mistake
        alone._job = plain._replace(options=self._job.options, plan=any_input)
        return alone

    def _ranks(self) -> Ranks:
        return ProcessGroup.current() if self._distributed else ALONE

    @contextmanager
    def _deferring_errors(self) -> Iterator[None]:
        """With several ranks, hold an error until `compute`, or the others would wait forever."""
        try:
            yield
        except Exception as error:
            if self._ranks().size == 1:
                raise
            self._error = self._error or error


class ClassificationAccumulator(Accumulator):
    """Scores a classifier as `classify` does."""

    @takes_keywords_of(CLASSIFICATION)
    def __init__(self, *, distributed: bool = True, **keywords: Any) -> None:
        """With `distributed=False`, each rank evaluates only its own batches."""
        super().__init__([CLASSIFICATION], ExampleKeeper, keywords, distributed)

    def update(self, preds: Any, truth: Any, ids: Any = None) -> None:
        """Add a batch.

        `preds` are scores, (N, C) or (N,), or classes, (N,). `truth` is (N,) or (N, C). Examples
        with the same id count once.
        """
        self._update(preds, truth, ids)


class _InstanceAccumulator(Accumulator):
    def update(
        self,
        preds: Sequence[Mapping[str, Any]],
        truth: Sequence[Mapping[str, Any]],
        ids: Any = None,
    ) -> None:
        """Add a batch, as two lists with a dict for each image.

        Images with the same id count once. Without `ids`, the dicts' `image_id` is used.
        """
        self._update(preds, truth, ids)


class BoxAccumulator(_InstanceAccumulator):
    """Scores boxes as `detect` does.

    Each image has a dict of `boxes`, `labels` and, for predictions, `scores`. Targets may also have
    `area` and `iscrowd`.

    With `oriented=True`, boxes have five or eight numbers. With `keypoints=True`, the dicts have
    `keypoints` as (N, points, 3).
    """

    @takes_keywords_of(*BOX_TASKS)
    def __init__(self, *, distributed: bool = True, **keywords: Any) -> None:
        """`box_format` (default xyxy) applies to the targets too, unless `truth_box_format` is
        given.
        """
        super().__init__(BOX_TASKS, InstanceKeeper, keywords, distributed)
        self._job = self._job._replace(options=self._job.options.with_one_box_format())


class MaskAccumulator(_InstanceAccumulator):
    """Scores instance masks as `segment` does.

    The dicts are those of `BoxAccumulator`, with `masks` of shape (N, H, W) or (N, 1, H, W). Values
    above 0.5 belong to the mask.
    """

    @takes_keywords_of(*MASK_TASKS)
    def __init__(self, *, distributed: bool = True, **keywords: Any) -> None:
        """With `distributed=False`, each rank evaluates only its own batches."""
        super().__init__(MASK_TASKS, InstanceKeeper, keywords, distributed)


class LabelMapAccumulator(Accumulator):
    """Scores label maps as `segment` does. It counts on the batch's device.

    It keeps no pixels, except compressed labels for `per_case` and `boundary`.
    """

    @takes_keywords_of(LABEL_TENSORS)
    def __init__(self, *, distributed: bool = True, **keywords: Any) -> None:
        """With `distributed=False`, each rank evaluates only its own batches."""
        super().__init__([LABEL_TENSORS], LabelMapKeeper, keywords, distributed)
        if self._job.shared.images is not None:
            problem = "--images does not apply to an accumulator of label maps."
            raise InputError(problem, fix="Leave it out.")

    def update(self, preds: Any, truth: Any, ids: Any = None) -> None:
        """Add a batch.

        `preds` are scores, (N, C, H, W), or have one value for each pixel. `truth` is (N, H, W).
        Both may be lists of images.

        Volumes have a depth axis before H.
        """
        self._update(preds, truth, ids)
