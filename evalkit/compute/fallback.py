"""Finishing on the CPU when the GPU cannot be used."""

from collections.abc import Callable
from typing import TypeVar

from evalkit.compute.gpu_failures import gpu_failure
from evalkit.compute.ranks import SharedError
from evalkit.compute.runtime import Runtime

Result = TypeVar("Result")


class _GpuFailedError(SharedError):
    """Its argument is a `GpuFailure`."""


def with_cpu_fallback(work: Callable[[Runtime], Result], runtime: Runtime) -> Result:
    """`work(runtime)`. If a GPU fails, every rank does all of it again on the CPU.

    The second runtime's `gpu_failure` says why. A GPU that the user named is refused instead.
    """
    try:
        with runtime.ranks.together():
            return _noticing_failures(work, runtime)
    except _GpuFailedError as error:
        (failure,) = error.args
    # Outside the handler, whose traceback holds the GPU's tensors.
    runtime.ranks.resume()
    with runtime.ranks.together():
        return work(runtime.on_cpu(failure))


def _noticing_failures(work: Callable[[Runtime], Result], runtime: Runtime) -> Result:
    try:
        return work(runtime)
    except Exception as error:
        if (failure := gpu_failure(error, runtime.gpu) if runtime.gpu else None) is None:
            raise
        raise (_GpuFailedError(failure) if runtime.may_fall_back else failure.refusal()) from None
