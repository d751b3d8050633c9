"""The ranks of torch.distributed, in step: what one of them raises, all of them raise.

Every exchange is one all-gather. A rank that fails sends its error in place of what the others
expect, so whichever exchange they are waiting in ends with it.
"""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from evalkit.errors import InputError

Sent = TypeVar("Sent")
FAILED, DONE = "failed", "done"
OUT_OF_STEP = "Give every rank the same command, and the same files."


class ProcessGroup:
    def __init__(self, group: Any = None) -> None:
        from torch import distributed

        self._torch, self._group = distributed, group
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()
        self._failure: Exception | None = None

    @classmethod
    def current(cls) -> "ProcessGroup | None":
        """The default process group, if this program has made one of several ranks."""
        distributed = sys.modules.get("torch.distributed")
        is_up = distributed and distributed.is_available() and distributed.is_initialized()
        return process_group if is_up and (process_group := cls()).size > 1 else None

    def exchange(self, value: Sent) -> list[Sent]:
        """Each rank's value. It knows nothing of failures, so it also serves after one."""
        values: list[Any] = [None] * self.size
        try:
            self._torch.all_gather_object(values, value, self._group)
        except RuntimeError as error:
            problem = f"rank {self.rank} lost the others: {str(error).splitlines()[0][:200]}"
            self._failure = InputError(problem, fix="See why one of them ended.")
            raise self._failure from None
        return values

    def gather(self, step: object, value: Sent) -> list[Sent]:
        """Each rank's value for this step, which all of them must have reached."""
        if self._failure is None:
            entries = self.exchange((step, value))
            failures: list[Any] = [sent for theirs, sent in entries if theirs == FAILED]
            if not failures and all(theirs == step for theirs, _ in entries):
                return [sent for _, sent in entries]
            self._failure = next(iter(failures), None) or InputError(
                "the ranks are not doing the same work.", fix=OUT_OF_STEP
            )
        raise self._failure

    @contextmanager
    def together(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.gather(FAILED, self.portable(error))
        self.gather(DONE, None)

    def portable(self, error: Exception) -> Exception:
        """Any exception, as one that is sure to pickle."""
        if isinstance(error, InputError | MemoryError):
            return error
        return RuntimeError(f"on rank {self.rank}:\n{''.join(traceback.format_exception(error))}")
