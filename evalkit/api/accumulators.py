"""Evaluating batch by batch, in a validation loop and across ranks.

Nothing is decided until all batches are there, so any batching gives the same report.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, Self

from msgspec.structs import replace

from evalkit.analysis.plan import AnalysisPlan
from evalkit.api.keywords import Function, with_keywords
from evalkit.api.report import Report
from evalkit.compute.ranks import ALONE, ProcessGroup, Ranks
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.batches import gpu_of, on_cpu
from evalkit.options.declaration import Option, given_values
from evalkit.options.values import checked_type
from evalkit.pipeline.baseline import saved_baseline
from evalkit.pipeline.configuration import load_configuration, with_configured
from evalkit.pipeline.evaluation import check_early
from evalkit.pipeline.fallback import with_cpu_fallback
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
    options = options_of(tasks)
    return {keyword: option for keyword, option in options.items() if not option.files_only}


def takes_keywords_of(*tasks: Task[Any, Any]) -> Callable[[Function], Function]:
    """Declare as a function's keywords those options of the tasks that an accumulator takes."""
    terms = help_terms(tasks_of(tasks[0].command)) | {"baseline": "its report"}
    return with_keywords(_keywords_of(tasks), terms)


class Accumulator:
    """What all accumulators share. The task's `BatchKeeper` decides what is kept of a batch.

    The loaders and `EvalkitMetric` use its private members, which are private only to users.
    """

    def __init__(
        self,
        tasks: Sequence[Task[Any, Any]],  # the last is used, unless a keyword selects another
        keeper: type[BatchKeeper[Any, Any]],
        keywords: Mapping[str, Any],
        distributed: bool,
    ) -> None:
        given = given_values(Report._with_baseline_data(keywords), _keywords_of(tasks))
        self._distributed = checked_type("distributed", distributed, bool, "")
        config = load_configuration(tasks[0].command, given)
        given = with_configured(given, config, _keywords_of(tasks))
        job = make_job(choose_task(tasks, None, given), Inputs(None, []), given, config)
        plan = replace(job.plan, allow=(*job.plan.allow, *NEVER_ASKED))
        self._job = job._replace(plan=plan)
        check_early(self._job)
        saved_baseline(plan, must_be_saved=True)  # refuses predictions as a baseline
        self._keeper = keeper(job.options, plan.backend)
        self.reset()

    def reset(self) -> None:
        """Forget every batch."""
        self._parts: list[tuple[Any, Ids | None]] = []
        self._error: Exception | None = None  # of a batch, held until `compute`
        self._device = "cpu"  # or the GPU that a batch was on
        self._shards = 1  # this accumulator, and those that were merged into it
        self._warnings: list[ReportWarning] = []

    def merge(self, *others: Self) -> Self:
        """Add the others' batches after this one's own, and return this one."""
        for other in others:
            self._check_mergeable(other)
            self._parts += other._parts
            self._shards += other._shards
            self._error = self._error or other._error
            if self._device == "cpu":
                self._device = other._device
        return self

    def compute(self) -> Report:
        """The report of all batches so far. Under torch.distributed every rank must call this."""
        plan = self._job.plan
        ranks = self._ranks()
        runtime = Runtime(plan.device, plan.backend, ranks=ranks, default_device=self._device)
        return Report._with_python_warnings(with_cpu_fallback(self._evaluate, runtime))

    def _check_mergeable(self, other: Self) -> None:
        if type(other) is not type(self) or other is self:
            raise TypeError(f"only another {type(self).__name__} can be merged into this one")
        for name in self._keeper.applied_options():
            if getattr(self._job.options, name) != getattr(other._job.options, name):
                raise InputError(
                    f"these accumulators were made with different values of {name}.",
                    fix="Give all of them the same value.",
                )

    def _evaluate(self, runtime: Runtime) -> Finished:
        if self._error is not None:
            raise self._error
        ranks = runtime.ranks
        ids = self._all_ids(ranks)
        shards = ranks.count("shards", self._shards)
        inputs = self._keeper.join([part for part, _ in self._parts], ids, shards, runtime)
        batch_warnings = dict.fromkeys(chain(*ranks.gather("warnings", self._warnings)))
        inputs = inputs._replace(warnings=[*batch_warnings, *inputs.warnings])
        return run_once(self._job._replace(inputs=inputs), runtime)

    def _all_ids(self, ranks: Ranks) -> Ids | None:
        """Return the ids of the samples of all ranks, or None if the batches had none."""
        local_ids = [ids for _, ids in self._parts]
        ids_by_part = list(chain(*ranks.gather("ids", local_ids)))
        if not ids_by_part:
            problem = f"there are no {self._keeper.noun}s."
            raise InputError(problem, fix="Call update before compute.")
        given = [ids for ids in ids_by_part if ids is not None]
        if not given:
            return None
        if len(given) < len(ids_by_part):
            raise InputError("only some batches have ids.", fix="Give them for all, or for none.")
        return list(chain.from_iterable(given))

    def _update(self, preds: Any, truth: Any, ids: Any) -> None:
        def keep(runtime: Runtime) -> None:
            batch = (preds, truth, ids)
            if runtime.gpu_failure:
                warning = runtime.gpu_failure.warning("at least one batch was taken to the CPU")
                if warning not in self._warnings:
                    self._warnings.append(warning)
                batch = on_cpu(batch)
            self._parts += self._keeper.keep(*batch)

        with self._deferring_errors():
            gpu = gpu_of((preds, truth))
            with_cpu_fallback(keep, Runtime(default_device=gpu or "cpu"))
            self._device = gpu or self._device

    def _alone(self, start: int) -> "Accumulator":
        """Make an accumulator of this rank's parts from `start` on, without gates or analyses."""
        alone = copy.copy(self)
        alone.reset()
        alone._parts = self._parts[start:]
        alone._device = self._device
        alone._distributed = False
        plain_plan = AnalysisPlan(
            device=self._job.plan.device,
            backend=self._job.plan.backend,
            allow=tuple(CODES),  # one batch is too little to show a mistake
        )
        alone._job = self._job._replace(plan=plain_plan)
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

    It keeps no pixels, except compressed labels for cases, objects and boundaries.
    """

    @takes_keywords_of(LABEL_TENSORS)
    def __init__(self, *, distributed: bool = True, **keywords: Any) -> None:
        """With `distributed=False`, each rank evaluates only its own batches."""
        super().__init__([LABEL_TENSORS], LabelMapKeeper, keywords, distributed)
        if self._job.plan.images is not None:
            problem = "--images does not apply to an accumulator of label maps."
            raise InputError(problem, fix="Leave it out.")

    def update(self, preds: Any, truth: Any, ids: Any = None) -> None:
        """Add a batch.

        `preds` are scores, (N, C, H, W), or have one value for each pixel. `truth` is (N, H, W).
        Both may be lists of images.

        Volumes have a depth axis before H.
        """
        self._update(preds, truth, ids)
