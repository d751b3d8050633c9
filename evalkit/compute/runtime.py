"""How a run may use the machine: its device, threads, ranks and progress reports."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

from evalkit.compute import devices
from evalkit.compute.threads import map_on_threads, thread_count
from evalkit.errors import InputError

if TYPE_CHECKING:
    from evalkit.compute.backend import Backend
    from evalkit.compute.gpu_failures import GpuFailure
    from evalkit.compute.ranks import ProcessGroup

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]  # the stage, steps done, steps in all


class Runtime:
    def __init__(
        self,
        device: str | None = None,
        backend: str | None = None,
        progress: Progress = lambda stage, done, total: None,
        process_group: "ProcessGroup | None" = None,  # the ranks that share this evaluation
        *,
        default_device: str = "auto",  # without a `device`: where an accumulator's tensors are
    ) -> None:
        self.may_fall_back = device in (None, "auto")  # the user did not name the device
        device, backend = default_device if device is None else str(device), backend or "auto"
        devices.check_device_name(device)
        if backend == "numpy" and device.startswith("cuda") and not self.may_fall_back:
            raise InputError(f"NumPy cannot compute on {device}.", fix="Leave --backend out.")
        self.device = "cpu" if backend == "numpy" else device
        self.backend, self.progress, self.process_group = backend, progress, process_group
        self.threads = thread_count()
        self.gpu = self.device if self.device.startswith("cuda") else None  # `auto`: once tried
        self.gpu_failure: GpuFailure | None = None  # why this runtime stands in for a GPU's
        self.startup_seconds = 0.0  # spent on importing torch and starting CUDA

    def track(self, stage: str, results: Iterable[Result], total: int) -> Iterator[Result]:
        for done, result in enumerate(results, 1):
            self.progress(stage, done, total)
            yield result

    def share(
        self, work: Callable[[Sequence[Item]], list[Result]], tasks: Sequence[Item]
    ) -> list[Result]:
        """`work(tasks)`, with each rank doing some of them. Within `work` nothing is shared."""
        if (process_group := self.process_group) is None:
            return work(tasks)
        self.process_group = None
        outcome: list[Result] | InputError
        try:
            outcome = work(tasks[process_group.rank :: process_group.size])
        except InputError as error:  # all ranks raise it here, so that all of them may catch it
            outcome = error
        finally:
            self.process_group = process_group
        results: list[Any] = [None] * len(tasks)
        for rank, part in enumerate(process_group.gather(len(tasks), outcome)):
            if isinstance(part, InputError):
                raise part
            results[rank :: process_group.size] = part
        return results

    def map(
        self, stage: str, work: Callable[[Item], Result], tasks: Sequence[Item]
    ) -> list[Result]:
        """Work on the CPU that releases the GIL, on the ranks and their threads."""

        def own_part(own: Sequence[Item]) -> list[Result]:
            return list(self.track(stage, map_on_threads(work, own, self.threads), len(own)))

        return self.share(own_part, tasks)

    def spread(
        self, stage: str, xp: "Backend", work: Callable[[Item], Result], blocks: Sequence[Item]
    ) -> list[Result]:
        """Array work with results on the host, on the ranks and their threads."""
        return self.share(lambda own: list(self.track(stage, xp.map(work, own), len(own))), blocks)

    @cached_property
    def xp(self) -> "Backend":
        """The array backend. Finding a GPU imports torch, so it is made only when it is needed."""
        if not devices.needs_cuda(self.device):
            return devices.make_backend(devices.resolve_device(self.device), self.backend)
        self.gpu, start = self.gpu or "cuda", perf_counter()
        try:
            device = devices.start_gpu(self.device)
        finally:
            self.startup_seconds += perf_counter() - start
        self.gpu = None if device == "cpu" else device
        return devices.make_backend(device, self.backend)

    def on_cpu(self, gpu_failure: "GpuFailure | None" = None) -> "Runtime":
        runtime = Runtime("cpu", self.backend, self.progress, self.process_group)
        runtime.gpu_failure = gpu_failure
        return runtime
