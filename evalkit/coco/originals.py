"""pycocotools' original classes, and the means of falling back on them.

They have other names here, so `patch_pycocotools` does not replace them.
"""

from pycocotools import coco, cocoeval

OriginalCOCO = coco.COCO
OriginalCOCOeval = cocoeval.COCOeval


class NeedsPycocotools(Exception):
    """The engine might not give pycocotools' result for this input. Users never see this."""


def require(condition: object) -> None:
    """Raise `NeedsPycocotools` unless the condition holds."""
    if not condition:
        raise NeedsPycocotools


def inherits(instance: object, *names: str) -> bool:
    """Whether these methods are pycocotools', and not overridden, assigned or monkeypatched."""
    return all(_is_original_method(instance, name) for name in names)


def _is_original_method(instance: object, name: str) -> bool:
    method = getattr(instance, name, None)
    if getattr(method, "__self__", None) is not instance:
        return False
    defined_in = getattr(method, "__globals__", None)
    return defined_in is vars(coco) or defined_in is vars(cocoeval)
