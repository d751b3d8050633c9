"""How a run may use the machine: its device, threads, ranks and progress reports."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

from evalkit.compute import devices
from evalkit.compute.ranks import ALONE, Ranks
from evalkit.compute.threads import map_on_threads, thread_count
from evalkit.errors import InputError

if TYPE_CHECKING:
    from evalkit.compute.backend import Backend
    from evalkit.compute.gpu_failures import GpuFailure

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]  # the stage, steps done, steps in all


class Runtime:
    """Places the work of a run on a device, on threads and on ranks."""

    def __init__(
        self,
        device: str | None = None,
        backend: str | None = None,
        progress: Progress = lambda stage, done, total: None,
        ranks: Ranks = ALONE,
        *,
        default_device: str = "auto",  # without a `device`: where an accumulator's tensors are
    ) -> None:
        self.may_fall_back = device in (None, "auto")  # the user did not name the device
        device = default_device if device is None else str(device)
        devices.check_device_name(device)
        self.backend = backend or "auto"
        if self.backend == "numpy":
            if device.startswith("cuda") and not self.may_fall_back:
                raise InputError(f"NumPy cannot compute on {device}.", fix="Leave --backend out.")
            device = "cpu"
        self.device = device
        self.progress = progress
        self.ranks = ranks
        self.threads = thread_count()
        # The GPU in use. For `auto` it is set once `xp` has tried to start one.
        self.gpu = device if device.startswith("cuda") else None
        self.gpu_failure: GpuFailure | None = None  # why this runtime stands in for a GPU's
        self.startup_seconds = 0.0  # spent on importing torch and starting CUDA

    def track(self, stage: str, results: Iterable[Result], total: int) -> Iterator[Result]:
        """Yield the results, and report the progress after each."""
        for done, result in enumerate(results, 1):
            self.progress(stage, done, total)
            yield result

    def share(
        self, work: Callable[[Sequence[Item]], list[Result]], tasks: Sequence[Item]
    ) -> list[Result]:
        """Return `work(tasks)`, with task n done by rank n % size.

        Within `work`, this runtime acts as a single process.
        """
        ranks = self.ranks
        if ranks.size == 1:
            return work(tasks)
        self.ranks = ALONE
        outcome: list[Result] | InputError
        try:
            outcome = work(tasks[ranks.rank :: ranks.size])
        except InputError as error:  # all ranks raise it here, so that all of them may catch it
            outcome = error
        finally:
            self.ranks = ranks
        results: list[Any] = [None] * len(tasks)
        for rank, part in enumerate(ranks.gather(len(tasks), outcome)):
            if isinstance(part, InputError):
                raise part
            results[rank :: ranks.size] = part
        return results

    def read_local(
        self,
        read: Callable[[Item], Result],
        outline: Callable[[Result], Result],
        sources: Sequence[Item],
    ) -> list[Result]:
        """Read each source on one rank. The others get only its `outline`, without its rows."""
        ranks = self.ranks
        if ranks.size == 1:
            return list(map(read, sources))
        read_here: list[Result] = []

        def outlines(local_sources: Sequence[Item]) -> list[Result]:
            read_here.extend(map(read, local_sources))
            return list(map(outline, read_here))

        results = self.share(outlines, sources)
        results[ranks.rank :: ranks.size] = read_here
        return results

    def map(
        self, stage: str, work: Callable[[Item], Result], tasks: Sequence[Item]
    ) -> list[Result]:
        """Do work that releases the GIL on all ranks and threads. Results come in order."""

        def on_this_rank(local_tasks: Sequence[Item]) -> list[Result]:
            results = map_on_threads(work, local_tasks, self.threads)
            return list(self.track(stage, results, len(local_tasks)))

        return self.share(on_this_rank, tasks)

    @cached_property
    def xp(self) -> "Backend":
        """The array backend. Finding a GPU imports torch, so it is made only when it is needed."""
        if not devices.needs_cuda(self.device):
            return devices.make_backend(devices.resolve_device(self.device), self.backend)
        self.gpu = self.gpu or "cuda"  # a failure to start is then blamed on the GPU
        start = perf_counter()
        try:
            device = devices.start_gpu(self.device)
        finally:
            self.startup_seconds += perf_counter() - start
        self.gpu = None if device == "cpu" else device
        return devices.make_backend(device, self.backend)

    def on_cpu(self, gpu_failure: "GpuFailure | None" = None) -> "Runtime":
        """Return a runtime like this one, but on the CPU. `gpu_failure` says why."""
        runtime = Runtime("cpu", self.backend, self.progress, self.ranks)
        runtime.gpu_failure = gpu_failure
        return runtime
