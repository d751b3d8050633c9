"""How a run may use the machine: its device, threads, ranks and progress reports."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from evalkit import _native
from evalkit.core import devices
from evalkit.core.errors import InputError, nearest
from evalkit.core.report import Notice
from evalkit.core.threads import map_on_threads, thread_count

if TYPE_CHECKING:
    from evalkit.core.backend import Backend
    from evalkit.core.evidence import Evaluated
    from evalkit.core.team import Team

BACKENDS = ("auto", "numpy", "torch")
Task = TypeVar("Task")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]  # the stage, steps done, steps in all


class Runtime:
    def __init__(
        self,
        device: str | None = None,
        backend: str | None = None,
        progress: Progress = lambda stage, done, total: None,
        team: "Team | None" = None,  # ranks that run this very evaluation, and share its work
    ) -> None:
        device, backend = "auto" if device is None else str(device), backend or "auto"
        devices.check_device_name(device)
        if backend not in BACKENDS:
            raise InputError(f"--backend is '{backend}'.", fix=nearest(backend, BACKENDS))
        if backend == "numpy" and device.startswith("cuda"):
            raise InputError(f"NumPy cannot compute on {device}.", fix="Leave --backend out.")
        self.device = "cpu" if backend == "numpy" else device
        self.backend, self.progress, self.team = backend, progress, team
        self.threads = thread_count()

    def track(self, stage: str, results: Iterable[Result], total: int) -> Iterator[Result]:
        for done, result in enumerate(results, 1):
            self.progress(stage, done, total)
            yield result

    def share(
        self, work: Callable[[Sequence[Task]], list[Result]], tasks: Sequence[Task]
    ) -> list[Result]:
        """`work(tasks)`, with each rank doing some of them. Within `work` nothing is shared."""
        if (team := self.team) is None:
            return work(tasks)
        self.team = None
        outcome: list[Result] | InputError
        try:
            outcome = work(tasks[team.rank :: team.size])
        except InputError as error:  # all ranks raise it here, so that all of them may catch it
            outcome = error
        finally:
            self.team = team
        results: list[Any] = [None] * len(tasks)
        for rank, part in enumerate(team.gather(len(tasks), outcome)):
            if isinstance(part, InputError):
                raise part
            results[rank :: team.size] = part
        return results

    def map(
        self, stage: str, work: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> list[Result]:
        """Work on the CPU that releases the GIL, on the ranks and their threads."""

        def own_part(own: Sequence[Task]) -> list[Result]:
            return list(self.track(stage, map_on_threads(work, own, self.threads), len(own)))

        return self.share(own_part, tasks)

    def spread(
        self, stage: str, xp: "Backend", work: Callable[[Task], Result], blocks: Sequence[Task]
    ) -> list[Result]:
        """Array work with results on the host, on the ranks and their threads."""
        return self.share(lambda own: list(self.track(stage, xp.map(work, own), len(own))), blocks)

    def compute(self, evaluate: "Callable[[Backend], Evaluated]") -> "Evaluated":
        """Evaluate on the chosen device, and record in the report which one really ran."""
        device = devices.resolve_device(self.device)
        try:
            return self._compute_on(device, evaluate)
        except RuntimeError as error:
            if device == "cpu" or not devices.is_out_of_memory(error):
                raise
            if self.device != "auto" or self.team:
                raise InputError(f"{device} ran out of memory.", fix="Pass --device cpu.") from None
        evaluated = self._compute_on("cpu", evaluate)
        message = f"{device} ran out of memory, so this ran on the CPU. The results are the same."
        evaluated.report.warnings.append(Notice("gpu_out_of_memory", message))
        return evaluated

    def _compute_on(self, device: str, evaluate: "Callable[[Backend], Evaluated]") -> "Evaluated":
        xp = devices.make_backend(device, self.backend)
        evaluated = evaluate(xp)
        if self.team:  # each rank read the truth from its own disk
            self.team.gather(evaluated.report.fingerprint.truth, None)
        native = _native.enabled()
        evaluated.report.settings |= {"device": xp.device, "backend": xp.name, "native": native}
        note = f"Computed on {xp.device} with {xp.name}"
        note += " and the native core" if native else ", without the native core"
        evaluated.report.display.notes.append(note)
        return evaluated
