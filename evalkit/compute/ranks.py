"""The ranks of torch.distributed, in step: what one of them raises, all of them raise.

Every exchange begins with an all-gather that names its step. A rank that fails sends its error in
place of what the others expect, so whichever exchange they are waiting in ends with it. All ranks
must make the same calls in the same order, and from one thread.
"""

import atexit
import functools
import math
import pickle
import sys
import time
import traceback
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, TypeVar

from evalkit.errors import InputError

if TYPE_CHECKING:
    import numpy as np

Sent = TypeVar("Sent")
FAILED, DONE = "failed", "done"
OUT_OF_STEP = "Give every rank the same command, and the same files."
LONGEST_WAIT = timedelta(days=1)  # for a slow rank. One that has ended is noticed at once
FEW_BYTES = 1 << 12  # up to this size, gathering is quicker than reducing


class SharedError(Exception):
    """An error that reaches the other ranks as it is. It must pickle."""


class Ranks:
    """The processes that share an evaluation. This base class is one process on its own."""

    rank, size = 0, 1

    def gather(self, step: object, value: Sent) -> list[Sent]:
        """Each rank's value for this step, which all of them must have reached."""
        return [value]

    def deal(self, step: object, values: Sequence[Sent]) -> list[Sent]:
        """Send `values[n]` to rank n. The result has what each rank sent to this one."""
        return list(values)

    def total(self, step: object, counts: "np.ndarray") -> "np.ndarray":
        """The sum over the ranks. Give whole numbers, whose sum does not depend on its order."""
        return counts

    def count(self, step: object, number: Any) -> int:
        return sum(self.gather(step, int(number)))

    def extent(self, step: object, values: "np.ndarray") -> tuple[float, float]:
        """The least and the greatest value on any rank; inf and -inf if there is none."""
        own = (float(values.min()), float(values.max())) if values.size else (math.inf, -math.inf)
        lows, highs = zip(*self.gather(step, own), strict=True)
        return min(lows), max(highs)

    def joined(self, step: object, *columns: "np.ndarray") -> list["np.ndarray"]:
        """Each column with the rows of all ranks, the first rank's first."""
        if self.size == 1:
            return list(columns)
        import numpy as np

        return [np.concatenate(own) for own in zip(*self.gather(step, columns), strict=True)]

    @contextmanager
    def together(self) -> Iterator[None]:
        """An error that leaves this block on one rank leaves it on all."""
        yield

    def resume(self) -> None:
        """Go on after an error that all ranks have caught."""


ALONE = Ranks()


@functools.cache
def _pause_at_exit() -> None:
    """Let gloo's threads free the tensors of the last exchange, for which they need the GIL.

    A thread that is still waiting for it when Python shuts down aborts the process.
    """
    atexit.register(time.sleep, 0.1)


class ProcessGroup(Ranks):
    def __init__(self, group: Any = None) -> None:
        """`group` uses gloo, and has every rank. By default it is made from the default group."""
        from torch import distributed

        self._torch, self._given = distributed, group
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()
        self._failure: Exception | None = None
        self._lost: InputError | None = None
        _pause_at_exit()

    @classmethod
    def current(cls) -> Ranks:
        """The ranks of the default process group, if this program has made one."""
        distributed = sys.modules.get("torch.distributed")
        is_up = distributed and distributed.is_available() and distributed.is_initialized()
        return ranks if is_up and (ranks := cls()).size > 1 else ALONE

    @property
    def _group(self) -> Any:
        """What is exchanged lies on the host.

        NCCL would copy it through a GPU, which may be full, or the wrong one if the training script
        did not set it. So beside NCCL there is a second group, on gloo.
        """
        if self._given is not None or "gloo" in self._torch.get_backend():
            return self._given
        if (world := self._torch.group.WORLD) not in _HOST_GROUPS:
            _HOST_GROUPS[world] = self._torch.new_group(backend="gloo", timeout=LONGEST_WAIT)
        return _HOST_GROUPS[world]

    @contextmanager
    def _connected(self) -> Iterator[None]:
        if self._lost:
            raise self._lost
        try:
            yield
        except RuntimeError:  # gloo's text gives only an address, and a line of its own source
            self._failure = self._lost = InputError(
                f"rank {self.rank} of {self.size} lost its connection to another rank, so the "
                "evaluation was not finished.",
                fix="See why that rank ended: it may have been killed, or run out of memory.",
            )
            raise self._failure from None

    def exchange(self, value: Sent) -> list[Sent]:
        """Each rank's value. It does not check for failures, so it still works after one."""
        values: list[Any] = [None] * self.size
        with self._connected():
            self._torch.all_gather_object(values, value, self._group)
        return values

    def gather(self, step: object, value: Sent) -> list[Sent]:
        if self._failure is None:
            entries = self.exchange((step, value))
            failures: list[Any] = [sent for theirs, sent in entries if theirs == FAILED]
            if not failures and all(theirs == step for theirs, _ in entries):
                return [sent for _, sent in entries]
            self._failure = next(iter(failures), None) or InputError(
                "the ranks are not doing the same work.", fix=OUT_OF_STEP
            )
        raise self._failure

    def deal(self, step: object, values: Sequence[Sent]) -> list[Sent]:
        import torch

        parts = [pickle.dumps(None if n == self.rank else v) for n, v in enumerate(values)]
        sizes = list(map(len, parts))
        due = [theirs[self.rank] for theirs in self.gather(step, sizes)]
        sent = torch.frombuffer(bytearray().join(parts), dtype=torch.uint8)
        received = torch.empty(sum(due), dtype=torch.uint8, device="cpu")
        del parts
        with self._connected():
            self._torch.all_to_all_single(received, sent, due, sizes, self._group)
        ends, content = pairwise(accumulate(due, initial=0)), received.numpy().data
        result = [pickle.loads(content[start:stop]) for start, stop in ends]
        result[self.rank] = values[self.rank]
        return result

    def total(self, step: object, counts: "np.ndarray") -> "np.ndarray":
        import torch

        step = step, counts.shape, counts.dtype.str
        if counts.nbytes <= FEW_BYTES:
            first, *others = self.gather(step, counts)
            return sum(others, first)
        self.gather(step, None)
        summed = counts.copy()
        with self._connected():
            self._torch.all_reduce(torch.from_numpy(summed), group=self._group)
        return summed

    @contextmanager
    def together(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.gather(FAILED, self._portable(error))
        self.gather(DONE, None)

    def resume(self) -> None:
        self._failure = None

    def _portable(self, error: Exception) -> Exception:
        """An equivalent exception that can be pickled."""
        if isinstance(error, InputError | MemoryError | SharedError):
            return error
        return RuntimeError(f"on rank {self.rank}:\n{''.join(traceback.format_exception(error))}")


_HOST_GROUPS: "weakref.WeakKeyDictionary[Any, Any]" = weakref.WeakKeyDictionary()
