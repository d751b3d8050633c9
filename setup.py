"""Builds the optional native core. Everything else about the package is in pyproject.toml.

EVALKIT_BUILD=strict makes a failed build fatal, and with GCC or Clang any warning too.
EVALKIT_BUILD=sanitize also adds the address and undefined-behaviour sanitizers.
"""

import os
import sys
from glob import glob

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup

MODE = os.environ.get("EVALKIT_BUILD", "")
STRICT = MODE in ("strict", "sanitize")

# A fused multiply-add would change an IoU in its last bit, so contraction is off.
if sys.platform == "win32":
    compiling, linking = ["/O2", "/fp:precise"], []
else:
    compiling, linking = ["-O3", "-ffp-contract=off", "-pthread"], ["-pthread"]
    # Python.h selects features of the C library, so it must precede every standard header.
    compiling += ["-include", "Python.h"]
    if STRICT:
        compiling += ["-Wall", "-Wextra", "-Werror"]
    if MODE == "sanitize":
        sanitizers = ["-fsanitize=address,undefined,float-cast-overflow"]
        compiling += [*sanitizers, "-fno-sanitize-recover=all", "-fno-wrapv", "-O1", "-g1"]
        compiling += ["-D_GLIBCXX_ASSERTIONS"]
        linking += sanitizers

kernels = Pybind11Extension(
    "evalkit._native.kernels",
    sorted(glob("evalkit/_native/bindings/*.cpp")),
    depends=sorted(glob("evalkit/_native/*/*.hpp")),
    cxx_std=17,
    extra_compile_args=compiling,
    extra_link_args=linking,
    optional=not STRICT,
)
with ParallelCompile():
    setup(ext_modules=[kernels])
