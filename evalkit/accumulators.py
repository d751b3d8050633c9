"""Evaluating batch by batch, in a validation loop and across ranks.

Nothing is decided until all batches are there, so any batching gives the same report.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

from evalkit.compute.ranks import ProcessGroup
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.job import choose_task, make_job
from evalkit.keywords import Function, truth_argument, with_keywords
from evalkit.option_values import checked_type
from evalkit.options import Option, given_values
from evalkit.pipeline.baseline import saved_baseline
from evalkit.pipeline.run import run
from evalkit.results import Report
from evalkit.tasks.base import BatchKeeper, Ids, Inputs, Task, help_terms, options_of, tasks_of
from evalkit.tasks.classification.accumulator import ExampleKeeper
from evalkit.tasks.classification.task import CLASSIFICATION
from evalkit.tasks.detection.accumulator import InstanceKeeper
from evalkit.tasks.detection.task import DETECTION_TASKS
from evalkit.tasks.semantic.accumulator import LabelMapKeeper
from evalkit.tasks.semantic.task import LABEL_TENSORS
from evalkit.warning_codes import ReportWarning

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
        saved_baseline(self._job.plan, only=True)  # a wrong one should not cost an epoch
        self._placement = {k: getattr(self._job.shared, k) for k in ("device", "backend")}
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
                    raise InputError(f"these counted with another {name}.", fix="Make them alike.")
            self._parts += other._parts
            self._merged += other._merged
            self._error = self._error or other._error
            self._device = other._device if self._device == "cpu" else self._device
        return self

    def compute(self) -> Report:
        """The report of all batches so far. Under torch.distributed every rank must call this."""
        if (ranks := self._process_group()) is None:
            parts = self._host_parts()
        else:
            with ranks.together():
                parts = [part for own in ranks.gather("parts", self._host_parts()) for part in own]
        if not parts:
            raise InputError(
                f"there are no {self._keeper.noun}s.", fix="Call update before compute."
            )
        if len({ids is None for _, ids in parts}) > 1:
            raise InputError("only some batches have ids.", fix="Give them for all, or for none.")
        ids = None if parts[0][1] is None else [key for _, own in parts for key in own or ()]
        shards = self._merged * (ranks.size if ranks else 1)
        inputs = self._keeper.join([part for part, _ in parts], ids, shards)
        job = self._job._replace(
            inputs=inputs._replace(warnings=[*self._warnings, *inputs.warnings])
        )
        runtime = Runtime(job.shared.device, job.shared.backend, default_device=self._device)
        return Report(run(job, runtime))

    def _update(self, preds: Any, ids: Any, older_name: str, older: Any, truth: Any) -> None:
        with self._deferring_errors():
            parts, tensor = self._keeper.keep(preds, truth_argument(older_name, older, truth), ids)
            self._parts += parts
            if getattr(tensor, "is_cuda", False):
                self._device = str(tensor.device)

    def _alone(self, start: int) -> "Accumulator":
        """This rank's parts from `start` on, without the gates and analyses of the whole set."""
        alone = copy.copy(self)
        alone.reset()
        alone._parts, alone._device, alone._distributed = self._parts[start:], self._device, False
        plain = make_job(self._job.task, Inputs(None, []), self._placement)
        alone._job = plain._replace(options=self._job.options)
        return alone

    def _process_group(self) -> ProcessGroup | None:
        return ProcessGroup.current() if self._distributed else None

    @contextmanager
    def _deferring_errors(self) -> Iterator[None]:
        """Among ranks an error waits for `compute`, where the others would wait for this one."""
        try:
            yield
        except Exception as error:
            if self._process_group() is None:
                raise
            self._error = self._error or error

    def _host_parts(self) -> list[tuple[Any, Ids | None]]:
        if self._error is not None:
            raise self._error
        return [(self._keeper.on_host(part), ids) for part, ids in self._parts]


class ClassificationAccumulator(Accumulator):
    """Scores a classifier as `classify` does."""

    @takes_keywords_of(CLASSIFICATION)
    def __init__(self, *, distributed: bool = True, **keywords: Any) -> None:
        """With `distributed=False`, each rank evaluates only its own batches."""
        super().__init__([CLASSIFICATION], ExampleKeeper, keywords, distributed)

    def update(self, preds: Any, labels: Any = None, ids: Any = None, *, truth: Any = None) -> None:
        """Scores (N, C) or (N,), or classes (N,); labels (N,) or (N, C). An id counts once.

        `truth` is another name for `labels`.
        """
        self._update(preds, ids, "labels", labels, truth)


class _InstanceAccumulator(Accumulator):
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
        self._update(preds, ids, "targets", targets, truth)


class BoxAccumulator(_InstanceAccumulator):
    """For dicts of `boxes`, `labels` and `scores`; targets may have `area` and `iscrowd`.

    With `oriented=True`, boxes have five or eight numbers. With `keypoints=True`, the dicts have
    `keypoints` as (N, points, 3).
    """

    @takes_keywords_of(*BOX_TASKS)
    def __init__(self, *, distributed: bool = True, **keywords: Any) -> None:
        """`box_format` (xyxy) is that of both sides, unless `truth_box_format` is given."""
        super().__init__(BOX_TASKS, InstanceKeeper, keywords, distributed)
        self._job = self._job._replace(options=self._job.options.with_one_box_format())


class MaskAccumulator(_InstanceAccumulator):
    """As `BoxAccumulator`, with `masks`: (N, H, W) or (N, 1, H, W), set where above 0.5."""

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

    def update(self, preds: Any, labels: Any = None, ids: Any = None, *, truth: Any = None) -> None:
        """Scores (N, C, H, W), or one value a pixel; labels (N, H, W). Or lists of images.

        Volumes have a depth before H. `truth` is another name for `labels`.
        """
        self._update(preds, ids, "labels", labels, truth)
