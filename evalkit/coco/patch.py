"""Putting evalkit's classes where other code looks for pycocotools'."""

import copyreg
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple, Self

from evalkit.coco.dataset import COCO
from evalkit.coco.evaluator import COCOeval
from evalkit.coco.originals import OriginalCOCO, OriginalCOCOeval


class _Swap(NamedTuple):
    name: str
    original: type
    replacement: type


SWAPS = (
    _Swap("COCO", OriginalCOCO, COCO),
    _Swap("COCOeval", OriginalCOCOeval, COCOeval),
)


class Patch:
    """A patch of pycocotools. It lasts until `undo()`, or to the end of a `with` block."""

    def __init__(self) -> None:
        # A module that had evalkit's class before the patch keeps it afterwards.
        self._earlier_users = {
            swap.name: set(_modules_holding(swap.name, swap.replacement)) for swap in SWAPS
        }
        self._is_active = True
        for swap in SWAPS:
            copyreg.pickle(swap.original, _reduce_original)
            for module in _modules_holding(swap.name, swap.original):
                setattr(module, swap.name, swap.replacement)

    def undo(self) -> None:
        """Put pycocotools' classes back, also in the modules that were imported meanwhile."""
        if not self._is_active:
            return
        for swap in SWAPS:
            users = set(_modules_holding(swap.name, swap.replacement))
            for module in users - self._earlier_users[swap.name]:
                setattr(module, swap.name, swap.original)
            if getattr(sys.modules[swap.original.__module__], swap.name) is swap.original:
                copyreg.dispatch_table.pop(swap.original, None)
        self._is_active = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()


def patch_pycocotools() -> Patch:
    """Replace pycocotools' `COCO` and `COCOeval` with evalkit's, also in modules imported later.

    Call `undo()` on the result to reverse it, or use it in a `with` statement.
    """
    return Patch()


def _reduce_original(instance: object) -> tuple[Any, ...]:
    """pickle finds a class by its name, which the patch has given to evalkit's class."""
    return _new_original, (type(instance).__name__,), vars(instance)


def _new_original(name: str) -> object:
    """An empty instance of one of pycocotools' classes. Pickles refer to this function by name."""
    (swap,) = (swap for swap in SWAPS if swap.name == name)
    return object.__new__(swap.original)


def _modules_holding(name: str, held: type) -> Iterator[ModuleType]:
    """The imported modules in which `name` refers to the class `held`.

    A module that defines a subclass is left out, since it may call the base's methods by that name.
    """
    for module in list(sys.modules.values()):
        # `isinstance` and `vars` look at attributes, which would make a lazy module import itself.
        if not issubclass(type(module), ModuleType):
            continue
        namespace = object.__getattribute__(module, "__dict__")
        if namespace.get(name) is held and not _defines_subclass(namespace, held):
            yield module


def _defines_subclass(namespace: dict[str, Any], base: type) -> bool:
    for value in list(namespace.values()):
        is_class = issubclass(type(value), type)
        is_subclass = is_class and value is not base and base in value.__mro__
        if is_subclass and value.__module__ == namespace["__name__"]:
            return True
    return False
