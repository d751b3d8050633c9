"""pycocotools' `COCO` and `COCOeval`, with evalkit's speed and pycocotools' results.

Both are subclasses of pycocotools' classes. Whatever evalkit's engine cannot do exactly as
pycocotools would is left to the inherited methods.
"""

from evalkit.coco.dataset import COCO
from evalkit.coco.evaluator import COCOeval
from evalkit.coco.patch import patch_pycocotools
from evalkit.coco.quirks import QuirkWarning

__all__ = ["COCO", "COCOeval", "QuirkWarning", "patch_pycocotools"]
