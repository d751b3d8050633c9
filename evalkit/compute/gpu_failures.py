"""Telling a GPU that cannot be used from a bug in the code that uses it."""

from typing import NamedTuple

from evalkit.compute.devices import GpuStartError, is_out_of_memory
from evalkit.errors import InputError
from evalkit.warning_codes import ReportWarning, make_warning

# Torch raises these as RuntimeError, or from 2.8 as its subclass AcceleratorError, which it also
# uses for bugs. So the text decides. The first match counts.
PROBLEMS = {
    "no kernel image is available": "is a card that this build of torch has no code for",
    "busy or unavailable": "is busy, perhaps because another process has it in exclusive mode",
    # The allocator asks NVML who holds the memory, and a MIG partition may not ask.
    "NVML_SUCCESS ==": "failed a query to NVML, which on a MIG partition means that memory ran out",
}
CUDA_ERRORS = ("CUDA error:", "CUDA driver error:", "CUDA NVRTC error:", "HIP error:")
# A kernel was given an index that is out of range. A healthy GPU reports that too.
BUGS = ("device-side assert", "illegal memory access", "misaligned address")
LONGEST_QUOTE = 200


class GpuFailure(NamedTuple):
    """Why a GPU cannot be used."""

    problem: str  # a sentence that names the device, without its full stop
    quote: str = ""  # what torch said. Empty where memory ran out: that text varies between runs

    def warning(self, outcome: str = "this ran on the CPU, with the same results") -> ReportWarning:
        """Make the warning for a run that went on without the GPU."""
        message = f"{self.problem}, so {outcome}.{self.quote}"
        if self.quote:
            return make_warning("gpu_unusable", message)
        return make_warning("gpu_out_of_memory", message)

    def refusal(self) -> InputError:
        """Make the error for a GPU that the user asked for by name."""
        return InputError(f"{self.problem}.{self.quote}", fix="Pass --device cpu.")


def gpu_failure(error: Exception, device: str) -> GpuFailure | None:
    """Say why `device` cannot be used. Return None if the error is not the GPU's fault."""
    if not isinstance(error, RuntimeError):
        return None
    text = str(error)
    at_start = isinstance(error, GpuStartError)
    if not at_start and any(sign in text for sign in BUGS):
        return None
    first_line = text.strip().partition("\n")[0]  # the rest is advice on debugging
    quote = f" Torch said: {first_line[:LONGEST_QUOTE]}"
    for sign, problem in PROBLEMS.items():
        if sign in first_line:
            return GpuFailure(f"{device} {problem}", quote)
    if is_out_of_memory(error) and "DefaultCPUAllocator" not in text:
        return GpuFailure(f"{device} ran out of memory")
    if at_start:
        return GpuFailure(f"{device} could not be started", quote)
    if any(sign in first_line for sign in CUDA_ERRORS):
        return GpuFailure(f"{device} failed", quote)
    return None
