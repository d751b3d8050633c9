"""Putting evalkit's classes where other code looks for pycocotools'."""

import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, Self

from evalkit.coco.dataset import COCO
from evalkit.coco.evaluator import COCOeval
from evalkit.coco.originals import OriginalCOCO, OriginalCOCOeval

CLASSES = {"COCO": (OriginalCOCO, COCO), "COCOeval": (OriginalCOCOeval, COCOeval)}


class Patch:
    """A patch of pycocotools. It lasts until `undo()`, or to the end of a `with` block."""

    def __init__(self) -> None:
        self._had_ours = {name: set(_holders(name, ours)) for name, (_, ours) in CLASSES.items()}
        self._is_active = True
        for name, (original, ours) in CLASSES.items():
            for module in _holders(name, original):
                setattr(module, name, ours)

    def undo(self) -> None:
        """Put pycocotools' classes back, also in the modules that were imported meanwhile."""
        for name, (original, ours) in CLASSES.items() if self._is_active else ():
            for module in set(_holders(name, ours)) - self._had_ours[name]:
                setattr(module, name, original)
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


def _holders(name: str, held: type) -> Iterator[ModuleType]:
    """The modules that have this class under its own name.

    One that subclasses it is left out, since it may call the base's methods through that name.
    """

    def is_subclass(value: Any) -> bool:
        return issubclass(type(value), type) and value is not held and held in value.__mro__

    for module in list(sys.modules.values()):
        # A lazy module would be imported by any ordinary look at its attributes.
        if issubclass(type(module), ModuleType):
            names = object.__getattribute__(module, "__dict__")
            own = (v for v in list(names.values()) if is_subclass(v))
            if names.get(name) is held and not any(v.__module__ == names["__name__"] for v in own):
                yield module
