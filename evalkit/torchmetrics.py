"""Any accumulator as a torchmetrics `Metric`. This module is public, and needs torchmetrics."""

import copy
import math
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torchmetrics import Metric

from evalkit.api.accumulators import Accumulator
from evalkit.api.report import Report
from evalkit.errors import InputError

__all__ = ["EvalkitMetric"]

Values = torch.Tensor | dict[str, torch.Tensor]
NO_IDS = (
    "evalkit: the batches have no ids, so any samples that DistributedSampler repeats to fill the "
    "ranks count twice. Pass ids= to count each once."
)


class EvalkitMetric(Metric):  # type: ignore[misc]
    """Works on a copy of `accumulator`, and computes `metrics`, named as in `Report.flat`.

    One name gives a tensor, which Lightning's `self.log` takes. Several give a dict of tensors,
    and so does None, for every overall metric. An undefined value is NaN.
    """

    # No state is registered with torchmetrics. It would gather what the accumulator gathers
    # itself, and a MetricCollection would update only one of two metrics whose states look equal.
    is_differentiable = False
    full_state_update = False

    def __init__(
        self, accumulator: Accumulator, metrics: str | Sequence[str] | None = None
    ) -> None:
        super().__init__(sync_on_compute=False, compute_with_cache=False)
        if not isinstance(accumulator, Accumulator):
            raise TypeError("'accumulator' must be one of evalkit's, such as BoxAccumulator()")
        self._names = _checked_names(metrics)
        self._is_scalar = isinstance(metrics, str)
        self._accumulator: Any = copy.deepcopy(accumulator)
        self._report: Report | None = None
        self._batches = 0

    def update(self, preds: Any, target: Any, ids: Any = None) -> None:
        """Add a batch, as the accumulator does. Samples with one id count once, on any rank."""
        self._report = None
        self._batches += 1
        self._accumulator.update(preds, target, ids)

    def forward(self, preds: Any, target: Any, ids: Any = None) -> Values:
        """Add a batch, and return its own values on this rank: NaN if it cannot be scored alone."""
        start = len(self._accumulator._parts)
        self.update(preds, target, ids)
        try:
            report = self._accumulator._alone(start).compute()
        except InputError:  # if the batch is bad, and not just empty, `compute` will say so
            values: dict[str, float | None] = dict.fromkeys(self._names or ())
        else:
            values = {name: _batch_value(report, name) for name in self._names or report.metrics}
        self._forward_cache = self._as_tensors(values)
        return self._forward_cache

    def compute(self) -> Values:
        """The metrics over all batches and ranks. Suspected mistakes become Python warnings."""
        report = self.report()
        lacks_ids = any(ids is None for _, ids in self._accumulator._parts)
        if lacks_ids and self._accumulator._ranks().size > 1:
            warnings.warn(NO_IDS, stacklevel=2)
        return self._as_tensors({name: report[name] for name in self._names or report.metrics})

    def report(self) -> Report:
        """The whole report. Under torch.distributed every rank must call this, as for `compute`."""
        if self.update_count > self._batches:
            raise InputError(
                "this metric is in a compute group, and has missed the group's batches.",
                fix="Leave it out of compute_groups.",
            )
        # Another rank may have had a batch since the report was made.
        is_current = all(self._accumulator._ranks().gather("cached", self._report is not None))
        if self._report is None or not is_current:
            self._report = self._accumulator.compute()
        return self._report

    def reset(self) -> None:
        super().reset()
        self._accumulator.reset()
        self._report = None
        self._batches = 0

    def merge_state(self, incoming_state: "EvalkitMetric") -> None:
        """Add another metric's batches after this one's own."""
        if not isinstance(incoming_state, EvalkitMetric):
            raise TypeError("only another EvalkitMetric can be merged into this one")
        self._accumulator.merge(incoming_state._accumulator)
        self._report = None

    def _as_tensors(self, values: dict[str, float | None]) -> Values:
        dtype = torch.float32 if self.device.type == "mps" else torch.float64
        tensors = {}
        for name, value in values.items():
            number = math.nan if value is None else value
            tensors[name] = torch.tensor(number, dtype=dtype, device=self.device)
        if self._is_scalar:
            (tensor,) = tensors.values()
            return tensor
        return tensors


def _checked_names(metrics: str | Sequence[str] | None) -> list[str] | None:
    if metrics is None:
        return None
    if isinstance(metrics, str):
        return [metrics]
    if isinstance(metrics, Sequence) and metrics and all(isinstance(name, str) for name in metrics):
        return list(metrics)
    raise TypeError("'metrics' must be a name, a list of names, or None")


def _batch_value(report: Report, name: str) -> float | None:
    """One batch may lack a class, and has no slices. Such a value is undefined, not an error."""
    is_of_class_or_slice = "/" in name
    if is_of_class_or_slice and name not in report:
        return None
    return report[name]
