"""What all accumulators share: keeping parts, merging them, and gathering them from the ranks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.samples import TaskResult
from evalkit.api import plan_for, run
from evalkit.compute.ranks import ProcessGroup
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.classes import id_order
from evalkit.io.repeats import repeat_warning
from evalkit.results import Report
from evalkit.warning_codes import ReportWarning
from evalkit.wiring.argument_types import checked, switch
from evalkit.wiring.assess import saved_baseline
from evalkit.wiring.values import Options

Part = TypeVar("Part")
Ids = list[int | str]


class Accumulator(ABC, Generic[Part]):
    _task: ClassVar[str]
    _noun: ClassVar[str]
    _used_early: ClassVar[tuple[str, ...]] = ()  # options that `update` has applied already

    def __init__(self, options: Options, known: Any, distributed: bool) -> None:
        self._options, self._distributed = (
            checked(options, known),
            switch("distributed", distributed),
        )
        # A mistyped gate should not cost an epoch.
        saved_baseline(plan_for(self._task, self._options), only=True)
        self.reset()

    def reset(self) -> None:
        """Forget every batch."""
        self._parts: list[tuple[Part, Ids | None]] = []
        self._error: Exception | None = None
        self._device, self._merged = "cpu", 1
        self._warnings: list[ReportWarning] = []

    def merge(self, *others: Self) -> Self:
        """Add the others' batches after this one's own, and return this one."""
        for other in others:
            if type(other) is not type(self) or other is self:
                raise TypeError(f"only another {type(self).__name__} can be merged into this one")
            if differing := [
                k for k in self._used_early if self._options.get(k) != other._options.get(k)
            ]:
                raise InputError(
                    f"these counted with another {differing[0]}.", fix="Make them alike."
                )
            self._parts += other._parts
            self._merged += other._merged
            self._error = self._error or other._error
            self._device = other._device if self._device == "cpu" else self._device
        return self

    def compute(self) -> Report:
        """The report of all batches so far. Under torch.distributed every rank must call this."""
        process_group = self._process_group()
        if process_group is None:
            parts = self._host_parts()
        else:
            with process_group.together():
                parts = [
                    part
                    for own in process_group.gather("parts", self._host_parts())
                    for part in own
                ]
        if not parts:
            raise InputError(f"there are no {self._noun}s.", fix="Call update before compute.")
        if len({ids is None for _, ids in parts}) > 1:
            raise InputError("only some batches have ids.", fix="Give them for all, or for none.")
        ids = None if parts[0][1] is None else [key for _, own in parts for key in own or ()]
        on_torch = self._options.get("backend") != "numpy"
        options = {"device": self._device if on_torch else "cpu"} | self._options

        def evaluate(plan: AnalysisPlan, runtime: Runtime) -> TaskResult:
            return self._evaluate([part for part, _ in parts], ids, options, plan, runtime)

        return run(self._task, options, evaluate)

    def _process_group(self) -> ProcessGroup | None:
        return ProcessGroup.current() if self._distributed else None

    @contextmanager
    def _taking(self) -> Iterator[None]:
        """Among ranks an error waits for `compute`, where the others would wait for this one."""
        try:
            yield
        except Exception as error:
            if self._process_group() is None:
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

    def _once_each(
        self, ids: Ids, first: np.ndarray, plan: AnalysisPlan
    ) -> tuple[list[int], AnalysisPlan]:
        """The first row of each id, in the order of the ids, which no batching changes."""
        rows = sorted(set(first.tolist()), key=lambda row: id_order(ids[row]))
        if repeats := len(ids) - len(rows):
            process_group = self._process_group()
            warning = repeat_warning(
                repeats, self._noun, self._merged * (process_group.size if process_group else 1)
            )
            plan = replace(plan, warnings=(*plan.warnings, warning))
        return rows, plan

    @abstractmethod
    def _on_host(self, part: Part) -> Any: ...

    @abstractmethod
    def _evaluate(
        self,
        parts: list[Any],
        ids: Ids | None,
        options: Options,
        plan: AnalysisPlan,
        runtime: Runtime,
    ) -> TaskResult: ...
