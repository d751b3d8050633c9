"""Process-wide settings for the commands that only evaluate. They must precede NumPy's import."""

import gc
import importlib.util
import os
import re

# NumPy 2.4 renamed its feature groups; names that a version does not know are passed over.
AVX512 = "X86_V4 AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL AVX512_SPR"


def tune_process() -> None:
    gc.disable()  # these runs make few cycles, and are soon over
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise each
    # temporary array comes fresh from the kernel, at the price of a fault for every page.
    bytes(4 << 20)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # no matrix products: spare the start-up
    if _is_zen4() and _numpy_is_a_wheel() and "NPY_ENABLE_CPU_FEATURES" not in os.environ:
        # NumPy's AVX-512 sort takes three to four times as long there as its AVX2 sort.
        os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", AVX512)


def _is_zen4() -> bool:
    try:
        with open("/proc/cpuinfo") as file:
            first = file.read(3000)
    except OSError:
        return False
    return bool(re.search(r"AuthenticAMD\s+cpu family\s*: 25\b.*\bavx512f\b", first, re.DOTALL))


def _numpy_is_a_wheel() -> bool:
    """A build for one machine may require AVX-512, and then refuses to start without it."""
    spec = importlib.util.find_spec("numpy")
    return bool(spec and spec.origin and os.path.isdir(f"{os.path.dirname(spec.origin)}.libs"))
