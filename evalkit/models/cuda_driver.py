"""Asking NVIDIA's driver about its GPUs, for runtimes that do not go through torch."""

import ctypes
import sys

SUCCESS = 0
LONGEST_NAME = 256  # bytes


def gpu_names() -> list[str]:
    """The names of the GPUs that this process may use, by their index. Empty without a driver."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return []
    count = ctypes.c_int()
    if driver.cuInit(0) != SUCCESS or driver.cuDeviceGetCount(ctypes.byref(count)) != SUCCESS:
        return []
    return [_name_of(driver, index) for index in range(count.value)]


def _name_of(driver: ctypes.CDLL, index: int) -> str:
    handle = ctypes.c_int()
    name = ctypes.create_string_buffer(LONGEST_NAME)
    if driver.cuDeviceGet(ctypes.byref(handle), index) == SUCCESS:
        driver.cuDeviceGetName(name, LONGEST_NAME, handle)
    return name.value.decode(errors="replace") or f"CUDA device {index}"
