"""Objects of pycocotools' own classes, made before the patch."""

import copy
import pickle

from evalkit.coco import patch_pycocotools
from evalkit.coco.originals import OriginalCOCO, OriginalCOCOeval


def test_they_can_be_pickled_and_copied_under_the_patch():
    evaluator = OriginalCOCOeval(iouType="bbox")
    evaluator.cocoGt = OriginalCOCO()
    evaluator.cocoGt.dataset = {"images": [{"id": 3}]}
    with patch_pycocotools():
        patch_pycocotools().undo()
        copies = [pickle.loads(pickle.dumps(evaluator)), copy.deepcopy(evaluator)]
    for again in copies:
        assert (type(again), type(again.cocoGt)) == (OriginalCOCOeval, OriginalCOCO)
        assert again.cocoGt.dataset == {"images": [{"id": 3}]}
    assert b"evalkit" not in pickle.dumps(evaluator)
