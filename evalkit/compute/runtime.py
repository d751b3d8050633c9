"""How a run may use the machine: its device, threads, ranks and progress reports."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from evalkit import _native
from evalkit.compute import devices
from evalkit.compute.threads import map_on_threads, thread_count
from evalkit.errors import InputError, nearest
from evalkit.warning_codes import make_warning

if TYPE_CHECKING:
    from evalkit.analysis.samples import TaskResult
    from evalkit.compute.backend import Backend
    from evalkit.compute.ranks import ProcessGroup

BACKENDS = ("auto", "numpy", "torch")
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
    ) -> None:
        device, backend = "auto" if device is None else str(device), backend or "auto"
        devices.check_device_name(device)
        if backend not in BACKENDS:
            raise InputError(f"--backend is '{backend}'.", fix=nearest(backend, BACKENDS))
        if backend == "numpy" and device.startswith("cuda"):
            raise InputError(f"NumPy cannot compute on {device}.", fix="Leave --backend out.")
        self.device = "cpu" if backend == "numpy" else device
        self.backend, self.progress, self.process_group = backend, progress, process_group
        self.threads = thread_count()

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

    def compute(self, evaluate: "Callable[[Backend], TaskResult]") -> "TaskResult":
        """Evaluate on the chosen device, and record in the report which one really ran."""
        device = devices.resolve_device(self.device)
        try:
            return self._compute_on(device, evaluate)
        except RuntimeError as error:
            if device == "cpu" or not devices.is_out_of_memory(error):
                raise
            if self.device != "auto" or self.process_group:
                raise InputError(f"{device} ran out of memory.", fix="Pass --device cpu.") from None
        result = self._compute_on("cpu", evaluate)
        message = f"{device} ran out of memory, so this ran on the CPU. The results are the same."
        result.report.warnings.append(make_warning("gpu_out_of_memory", message))
        return result

    def _compute_on(self, device: str, evaluate: "Callable[[Backend], TaskResult]") -> "TaskResult":
        xp = devices.make_backend(device, self.backend)
        result = evaluate(xp)
        if self.process_group:  # each rank read the truth from its own disk
            self.process_group.gather(result.report.fingerprint.truth, None)
        native = _native.enabled()
        result.report.settings |= {"device": xp.device, "backend": xp.name, "native": native}
        note = f"Computed on {xp.device} with {xp.name}"
        note += " and the native core" if native else ", without the native core"
        result.report.display.notes.append(note)
        return result
