"""Running the same steps with pycocotools and with evalkit.coco, and comparing all that shows."""

import contextlib
import io
import warnings
from types import SimpleNamespace

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import evalkit.coco
from scenes import random_scenes

ORIGINAL = SimpleNamespace(COCO=COCO, COCOeval=COCOeval)
KINDS = ("bbox", "segm", "keypoints")


def scene(seed, kind):
    truth, results = random_scenes(seed, masks=kind == "segm")
    rng = np.random.default_rng(seed)
    keep_boxes = rng.random() < 0.5
    for record in [*truth["annotations"], *results] if kind == "keypoints" else ():
        x, y, width, height = record["bbox"]
        places = np.linspace(0, 1, 17)[:, None] * [width, height] + [x, y]
        places += rng.normal(0, rng.choice([0, 0.5, 2]), (17, 2))
        shown = (rng.random(17) < rng.choice([0, 0.5, 1, 1])) * 2
        record["keypoints"] = np.column_stack([places, shown]).ravel().tolist()
        if "score" not in record:
            record["num_keypoints"] = int((shown > 0).sum())
        elif not keep_boxes:
            del record["bbox"]
    return truth, results


def evaluator(library, kind="bbox", **params):
    """For the files that `scenes.save` wrote."""
    truth = library.COCO("truth.json")
    run = library.COCOeval(truth, truth.loadRes("results.json"), kind)
    vars(run.params).update(params)
    return run


def finish(run):
    run.evaluate()
    run.accumulate()
    return summary(run)


def summary(run):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        run.summarize()
    curves = {name: value for name, value in run.eval.items() if name not in ("date", "params")}
    return {"stats": run.stats, "printed": printed.getvalue(), "eval": curves}


def agree(steps):
    """`steps(library)` returns what it saw. Gives that, from evalkit."""
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore", evalkit.coco.QuirkWarning)
        due, found = steps(ORIGINAL), steps(evalkit.coco)
    assert_same(found, due)
    return found


def assert_same(found, due, place="result"):
    if isinstance(due, np.ndarray):
        assert isinstance(found, np.ndarray), place
        assert found.shape == due.shape, place
        assert found.dtype == due.dtype or not due.size, place
        if not np.array_equal(found, due):  # a quick way past thousands of small arrays
            # OKS sums its terms in another order.
            np.testing.assert_allclose(found, due, rtol=0, atol=1e-15, err_msg=place)
    elif isinstance(due, dict):
        assert list(found) == list(due), place
        for key in due:
            assert_same(found[key], due[key], f"{place}[{key!r}]")
    elif isinstance(due, list | tuple):
        assert type(found) is type(due), place
        assert len(found) == len(due), place
        for n, (ours, theirs) in enumerate(zip(found, due, strict=True)):
            assert_same(ours, theirs, f"{place}[{n}]")
    else:
        assert found == due, place
