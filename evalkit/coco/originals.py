"""pycocotools' own classes, which a patch does not replace here."""

from pycocotools import coco, cocoeval

OriginalCOCO, OriginalCOCOeval = coco.COCO, cocoeval.COCOeval


def inherits(instance: object, *names: str) -> bool:
    """Whether these methods are pycocotools' own: not overridden, assigned or monkeypatched."""

    def is_original(method: object) -> bool:
        home = getattr(method, "__globals__", None)
        is_bound = getattr(method, "__self__", None) is instance
        return is_bound and (home is vars(coco) or home is vars(cocoeval))

    return all(is_original(getattr(instance, name, None)) for name in names)


class NeedsPycocotools(Exception):
    """The engine might not give pycocotools' result for this input. Users never see this."""


def require(condition: object) -> None:
    if not condition:
        raise NeedsPycocotools
