"""Finishing on the CPU when the GPU cannot be used."""

from collections.abc import Callable
from typing import TypeVar

from evalkit.compute.gpu_failures import gpu_failure
from evalkit.compute.runtime import Runtime

Result = TypeVar("Result")


def with_cpu_fallback(work: Callable[[Runtime], Result], runtime: Runtime) -> Result:
    """`work(runtime)`. If the GPU fails, all of it is done again with a runtime on the CPU.

    That runtime's `gpu_failure` says why. A GPU that the user named is refused instead.
    """
    try:
        return work(runtime)
    except Exception as error:
        failure = gpu_failure(error, runtime.gpu) if runtime.gpu else None
        if failure is None:
            raise
        if not runtime.may_fall_back or runtime.process_group is not None:
            raise failure.refusal() from None
    # Outside the handler, whose traceback holds the GPU's tensors.
    return work(runtime.on_cpu(failure))
