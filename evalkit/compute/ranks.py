"""Exchanges between the ranks of torch.distributed. An error on one rank is raised on all.

Every exchange carries the name of its step. A rank that fails sends its error in place of what the
others expect, so whichever exchange they are waiting in ends with that error. All ranks must make
the same calls in the same order, and from one thread.
"""

import math
import pickle
import sys
import traceback
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from evalkit.errors import InputError

if TYPE_CHECKING:
    import numpy as np

Sent = TypeVar("Sent")

# The names of two steps: a rank reports its error, or reaches the end of a `together` block.
FAILED = "failed"
DONE = "done"

OUT_OF_STEP = "Give every rank the same command, and the same files."
LONGEST_WAIT = timedelta(days=1)  # for a slow rank. One that has ended is noticed at once
FEW_BYTES = 1 << 12  # up to this size, every rank adds up all the counts itself
LENGTH_BYTES = 8  # of the number that announces how long a message is
MESSAGE_TAG = 0x6576616C  # keeps evalkit's messages apart from a training script's

# The gloo group that was made beside each default group that has no gloo.
_HOST_GROUPS: "weakref.WeakKeyDictionary[Any, Any]" = weakref.WeakKeyDictionary()


class SharedError(Exception):
    """An error that reaches the other ranks unchanged. It must be possible to pickle it."""


class Ranks:
    """The processes that share an evaluation. This base class is a single process.

    A `step` is any value that names an exchange. It must be the same on every rank.
    """

    rank = 0
    size = 1

    def gather(self, step: object, value: Sent) -> list[Sent]:
        """Return every rank's value, in the order of the ranks."""
        return [value]

    def deal(self, step: object, values: Sequence[Sent]) -> list[Sent]:
        """Send `values[n]` to rank n, and return what each rank sent to this one."""
        return list(values)

    def total(self, step: object, counts: "np.ndarray") -> "np.ndarray":
        """Add up the ranks' arrays. Give whole numbers, whose sum does not depend on the order."""
        return counts

    def count(self, step: object, number: Any) -> int:
        """Add up one whole number from each rank."""
        return sum(self.gather(step, int(number)))

    def extent(self, step: object, values: "np.ndarray") -> tuple[float, float]:
        """Return the least and the greatest value on any rank, or (inf, -inf) if there is none."""
        local = (math.inf, -math.inf)
        if values.size:
            local = (float(values.min()), float(values.max()))
        lows, highs = zip(*self.gather(step, local), strict=True)
        return min(lows), max(highs)

    def joined(self, step: object, *columns: "np.ndarray") -> list["np.ndarray"]:
        """Return each column with the rows of all ranks, in the order of the ranks."""
        if self.size == 1:
            return list(columns)
        import numpy as np

        columns_by_rank = self.gather(step, columns)
        return [np.concatenate(parts) for parts in zip(*columns_by_rank, strict=True)]

    @contextmanager
    def together(self) -> Iterator[None]:
        """Run a block in which an error on one rank is raised on all of them."""
        yield

    def resume(self) -> None:
        """Go on after an error that all ranks have caught."""


ALONE = Ranks()


class ProcessGroup(Ranks):
    """Several processes of torch.distributed."""

    def __init__(self, group: Any = None) -> None:
        """`group` must use gloo, and have every rank. By default it follows the default group."""
        from torch import distributed

        self.rank = distributed.get_rank()
        self.size = distributed.get_world_size()
        self._given_group = group
        self._failure: Exception | None = None  # raised by every exchange until `resume`
        self._lost_connection: InputError | None = None

    @classmethod
    def current(cls) -> Ranks:
        """Return the ranks of the default process group, or `ALONE` if this program has none."""
        distributed = sys.modules.get("torch.distributed")
        if distributed and distributed.is_available() and distributed.is_initialized():
            ranks = cls()
            if ranks.size > 1:
                return ranks
        return ALONE

    def exchange(self, value: Sent) -> list[Sent]:
        """Return every rank's value. Unlike `gather`, this still works after a failure."""
        messages = self._swap_messages([_pickled(value)] * self.size)
        return [pickle.loads(message) for message in messages]

    def gather(self, step: object, value: Sent) -> list[Sent]:
        if self._failure is not None:
            raise self._failure
        steps, values = zip(*self.exchange((step, value)), strict=True)
        if FAILED in steps:
            error = values[steps.index(FAILED)]
        elif any(other_step != step for other_step in steps):
            error = InputError("the ranks are not doing the same work.", fix=OUT_OF_STEP)
        else:
            return list(values)
        self._failure = error
        raise error

    def deal(self, step: object, values: Sequence[Sent]) -> list[Sent]:
        # This rank's value stays where it is, and need not be pickled.
        for_others: list[Sent | None] = list(values)
        for_others[self.rank] = None
        outgoing = [_pickled(value) for value in for_others]
        self.gather(step, None)
        received = [pickle.loads(message) for message in self._swap_messages(outgoing)]
        received[self.rank] = values[self.rank]
        return received

    def total(self, step: object, counts: "np.ndarray") -> "np.ndarray":
        import numpy as np

        step = (step, counts.shape, counts.dtype.str)
        if counts.nbytes <= FEW_BYTES:
            first, *others = self.gather(step, counts)
            return sum(others, first)
        # Each rank adds up one piece of the array, so the traffic does not grow with the ranks.
        first, *others = self.deal(step, np.array_split(counts.ravel(), self.size))
        summed_pieces = self.gather(step, sum(others, first))
        return np.concatenate(summed_pieces).reshape(counts.shape)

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
        """Return an equivalent exception that can be pickled."""
        if isinstance(error, InputError | MemoryError | SharedError):
            return error
        return RuntimeError(f"on rank {self.rank}:\n{''.join(traceback.format_exception(error))}")

    def _swap_messages(self, outgoing: Sequence[bytearray]) -> list[bytearray]:
        """Send `outgoing[n]` to rank n, and return the message that each rank sent to this one."""
        sent_lengths = [bytearray(len(message).to_bytes(LENGTH_BYTES)) for message in outgoing]
        lengths = [bytearray(LENGTH_BYTES) for _ in outgoing]
        self._transfer(sent_lengths, lengths)
        incoming = [bytearray(int.from_bytes(length)) for length in lengths]
        self._transfer(outgoing, incoming)
        incoming[self.rank] = outgoing[self.rank]
        return incoming

    def _transfer(self, outgoing: Sequence[bytearray], incoming: Sequence[bytearray]) -> None:
        """For every other rank n, send it `outgoing[n]` and fill `incoming[n]` from it.

        Do not replace this with a collective such as `all_gather`. Torch runs those on gloo's
        worker threads, which release the tensors after the caller has gone on, and need the GIL
        for that. If Python is shutting down by then, it ends the thread inside a C++ destructor,
        and the process aborts. Sends and receives do not use those threads.
        """
        import torch
        from torch import distributed

        if self._lost_connection:
            raise self._lost_connection
        try:
            group = self._gloo_group()
            requests: list[Any] = []
            for peer in range(self.size):
                if peer != self.rank:
                    received = torch.frombuffer(incoming[peer], dtype=torch.uint8)
                    sent = torch.frombuffer(outgoing[peer], dtype=torch.uint8)
                    requests.append(distributed.irecv(received, peer, group, MESSAGE_TAG))
                    requests.append(distributed.isend(sent, peer, group, MESSAGE_TAG))
            for request in requests:
                request.wait()
        except RuntimeError:  # gloo's text gives only an address, and a line of its source
            self._lost_connection = InputError(
                f"rank {self.rank} of {self.size} lost its connection to another rank, so the "
                "evaluation was not finished.",
                fix="See why that rank ended: it may have been killed, or run out of memory.",
            )
            self._failure = self._lost_connection
            raise self._failure from None

    def _gloo_group(self) -> Any:
        """Return the group to send through. None stands for the default group.

        What is exchanged lies on the host. NCCL would copy it through a GPU, which may be full, or
        the wrong one if the training script did not set it. So a gloo group is made beside NCCL.
        """
        from torch import distributed

        if self._given_group is not None or "gloo" in distributed.get_backend():
            return self._given_group
        world = distributed.group.WORLD
        if world not in _HOST_GROUPS:
            _HOST_GROUPS[world] = distributed.new_group(backend="gloo", timeout=LONGEST_WAIT)
        return _HOST_GROUPS[world]


def _pickled(value: object) -> bytearray:
    return bytearray(pickle.dumps(value))  # torch warns of a buffer that is read-only
