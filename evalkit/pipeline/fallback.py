"""Finishing on the CPU when the GPU cannot be used."""

from collections.abc import Callable
from typing import TypeVar

from evalkit.compute.gpu_failures import gpu_failure
from evalkit.compute.ranks import SharedError
from evalkit.compute.runtime import Runtime

Result = TypeVar("Result")


class _GpuFailedError(SharedError):
    """Tells all ranks to start again on the CPU. Its argument is a `GpuFailure`."""


def with_cpu_fallback(work: Callable[[Runtime], Result], runtime: Runtime) -> Result:
    """Return `work(runtime)`. If a GPU fails, every rank does all of it again on the CPU.

    The second runtime's `gpu_failure` says why. A GPU that the user named is refused instead.
    """
    try:
        with runtime.ranks.together():
            return _noticing_failures(work, runtime)
    except _GpuFailedError as error:
        (failure,) = error.args
    # This is outside the handler, because its traceback keeps the GPU's tensors alive.
    runtime.ranks.resume()
    with runtime.ranks.together():
        return work(runtime.on_cpu(failure))


def _noticing_failures(work: Callable[[Runtime], Result], runtime: Runtime) -> Result:
    try:
        return work(runtime)
    except Exception as error:
        if not runtime.gpu:
            raise
        failure = gpu_failure(error, runtime.gpu)
        if failure is None:
            raise
        if runtime.may_fall_back:
            raise _GpuFailedError(failure) from None
        raise failure.refusal() from None
