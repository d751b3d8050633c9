"""The optional C++ kernels. Use `kernels` only where `enabled()` is true."""

import functools
import importlib
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalkit._native import kernels as kernels

SWITCH = "EVALKIT_NATIVE"


def enabled() -> bool:
    """Whether the kernels were compiled, can be loaded, and are not turned off."""
    return not _is_turned_off() and _loading_problem() is None


def status() -> str:
    """Say whether the native core is used, and if not, why."""
    if _is_turned_off():
        return f"native core turned off by {SWITCH}"
    return _loading_problem() or "native core"


def _is_turned_off() -> bool:
    return os.environ.get(SWITCH, "").strip().lower() in ("0", "off", "false", "no")


@functools.cache
def _loading_problem() -> str | None:
    try:
        importlib.import_module(f"{__name__}.kernels")
    except ModuleNotFoundError:
        return "no native core: it was not compiled"
    except ImportError as error:
        return f"no native core: {error}"
    return None
