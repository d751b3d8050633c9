"""The ways in which training code uses pycocotools."""

import copy
import os
import sys
import types
import warnings

import numpy as np
import pycocotools.coco
import pycocotools.cocoeval
import pytest

import evalkit
import evalkit.coco
from dropin import ORIGINAL, agree, evaluator, finish, scene, summary
from evalkit.coco import QuirkWarning, patch_pycocotools
from scenes import coco_numbers, loose_scenes, one_image, save

BOX = [10, 10, 40, 40]


@pytest.fixture
def files(folder):
    truth, results = loose_scenes(0, masks=True)
    save(truth, results)
    return truth, results


def test_plain_use_makes_no_object_for_an_annotation(files, native):
    run = evaluator(evalkit.coco)
    finish(run)
    assert run.cocoGt.loadCats(run.cocoGt.getCatIds(catNms=["class 2"]))[0]["id"] == 2
    run.report()
    assert not run.cocoGt._file.is_indexed
    assert not run.cocoDt._file.is_indexed
    assert not {"evalImgs", "ious"} & set(vars(run))


def test_files_may_be_overwritten_once_they_are_loaded(files, folder):
    def steps(library):
        save(*files)
        run = evaluator(library, "segm")
        save(*loose_scenes(1, images=2))
        return run.cocoDt.dataset["annotations"][-1], finish(run)

    agree(steps)


def in_batches(library, results, evaluate):
    truth = copy.deepcopy(library.COCO("truth.json"))
    run, parts, seen = library.COCOeval(truth, iouType="bbox"), [], []
    for batch in ([1, 2, 3], [4], [5, 6, 7, 8, 9, 10, 11], [1, 12]):
        rows = [dict(row) for row in results if row["image_id"] in batch and batch != [4]]
        run.cocoDt = library.COCO.loadRes(truth, rows) if rows else library.COCO()
        run.params.imgIds = batch
        parts.append(np.asarray(evaluate(run)).reshape(-1, 4, len(batch)))
        seen += batch
    ids, first = np.unique(seen, return_index=True)
    run.evalImgs = list(np.concatenate(parts, 2)[..., first].flatten())
    run.params.imgIds = list(ids)
    run._paramsEval = copy.deepcopy(run.params)
    run.accumulate()
    return run


def whole_batch(run):
    run.evaluate()
    return run.evalImgs


def cell_by_cell(run):
    params = run.params
    run._prepare()
    run.ious = {(i, k): run.computeIoU(i, k) for i in params.imgIds for k in params.catIds}
    cells = ((i, k, a) for k in params.catIds for a in params.areaRng for i in params.imgIds)
    return [run.evaluateImg(*cell, 100) for cell in cells]


@pytest.mark.parametrize("evaluate", [whole_batch, cell_by_cell])
def test_batches_are_gathered_as_torchvision_and_detr_do(files, evaluate):
    assert agree(lambda lib: summary(in_batches(lib, files[1], evaluate)))["stats"][0] > 0.1


@pytest.mark.parametrize("how", ["subclass", "instance", "monkeypatch"])
def test_a_replaced_method_is_called(files, monkeypatch, how):
    plain = ORIGINAL.COCOeval.computeIoU

    def strict(self, image, category):
        return np.asarray(plain(self, image, category)) ** 4

    usual = finish(evaluator(evalkit.coco))["stats"][0]

    def steps(library):
        run = evaluator(library)
        if how == "subclass":
            run.__class__ = type("Strict", (library.COCOeval,), {"computeIoU": strict})
        elif how == "instance":
            run.computeIoU = types.MethodType(strict, run)
        else:
            monkeypatch.setattr(ORIGINAL.COCOeval, "computeIoU", strict)
        return finish(run)

    assert agree(steps)["stats"][0] < usual - 0.05


def test_a_method_borrowed_from_another_evaluator_is_called(files):
    def steps(library):
        run, other = evaluator(library), evaluator(library, "segm")
        other._prepare()
        run.computeIoU = other.computeIoU
        return finish(run)

    agree(steps)


def test_a_subclass_of_coco_is_asked(files):
    def steps(library):
        class Odd(library.COCO):
            def getAnnIds(self, *filters, **named):
                return [n for n in super().getAnnIds(*filters, **named) if n % 2]

        class Indexed(library.COCO):
            def createIndex(self):
                del self.dataset["annotations"][::3]
                super().createIndex()

        truths = Odd("truth.json"), Indexed(annotation_file="truth.json")
        return [finish(library.COCOeval(t, t.loadRes("results.json"), "bbox")) for t in truths]

    agree(steps)


def test_internals_can_be_read_after_evaluate(files):
    def steps(library):
        run = evaluator(library)
        run.evaluate()
        objects = {cell: [(o["id"], o["ignore"]) for o in own] for cell, own in run._gts.items()}
        filled = [{cell: own for cell, own in side.items() if own} for side in (objects, run._dts)]
        return filled, run.evaluateImg(1, 1, [0, 1e10], 1), run.eval

    agree(steps)


def test_the_two_libraries_objects_can_be_mixed(files):
    def steps(library, other):
        run = evaluator(other, "segm")
        return finish(library.COCOeval(run.cocoGt, run.cocoDt, "segm"))

    agree(lambda library: steps(library, ORIGINAL))
    agree(lambda library: steps(ORIGINAL, library))


def test_results_may_be_an_array(files):
    rows = np.array([[r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in files[1]])

    def steps(library):
        truth = library.COCO("truth.json")
        return finish(library.COCOeval(truth, truth.loadRes(rows), "bbox"))

    agree(steps)


@pytest.mark.parametrize(
    ("truth", "results", "error"),
    [
        ("[]", None, AssertionError),
        ('{"annotations": [', None, ValueError),
        (None, "{}", AssertionError),
        (None, "[]", IndexError),
        (
            None,
            '[{"image_id": "1", "category_id": 1, "bbox": [0, 0, 1, 1], "score": 1}]',
            AssertionError,
        ),
    ],
)
def test_bad_files_raise_what_pycocotools_raises(files, folder, truth, results, error):
    (folder / ("truth.json" if truth else "results.json")).write_text(truth or results)
    for library in (ORIGINAL, evalkit.coco):
        with pytest.raises(error):
            evaluator(library)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:This process.*fork:DeprecationWarning")
def test_workers_inherit_an_index_of_the_truth(files, native):
    truth = evalkit.coco.COCO("truth.json")
    if (child := os.fork()) == 0:
        os._exit(truth._file.is_indexed)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1


@pytest.mark.parametrize("read_first", [False, True])
@pytest.mark.parametrize(("box", "warns"), [(BOX, True), ([90, 90, 40, 40], False)])
def test_annotation_zero_warns_where_it_changes_a_number(folder, read_first, box, warns):
    truth, results = one_image([(1, BOX)], [(1, box, 0.9)])
    truth["annotations"][0]["id"] = 0
    save(truth, results)
    run = evaluator(evalkit.coco)
    run.evaluate()
    assert not read_first or run.evalImgs
    with warnings.catch_warnings(record=True, action="always") as raised:
        run.accumulate()
    assert [(w.category, w.filename) for w in raised] == [(QuirkWarning, __file__)] * warns
    assert summary(run)["stats"][0] == 0
    assert run.report().metrics["map"] == pytest.approx(float(warns))


def test_repeated_ids_and_other_caps_warn(folder):
    truth, results = one_image([(1, BOX), (1, [90, 90, 40, 40])], [(1, BOX, 0.9)])
    truth["annotations"][1]["id"] = 1
    save(truth, results)
    run = evaluator(evalkit.coco, maxDets=[1, 10, 300])
    with pytest.warns(QuirkWarning, match="ids are repeated"):
        run.evaluate()
    run.accumulate()
    with pytest.warns(QuirkWarning, match=r"stats\[0\] is then -1"):
        assert summary(run)["stats"][:2].tolist() == [-1, 0]
    assert run.report().metrics["map"] == pytest.approx(51 / 101)


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize("kind", ["bbox", "segm", "keypoints"])
@pytest.mark.parametrize("seed", [1, 2, 4])
def test_the_report_is_the_commands(folder, kind, seed, as_list):
    truth, results = scene(seed, kind)
    paths = save(truth, results)
    run = evaluator(evalkit.coco, kind)
    if as_list:
        run.cocoDt = run.cocoGt.loadRes(results)
    finish(run)
    function = evalkit.segment if kind == "segm" else evalkit.detect
    due = function(*paths, **{"keypoints": True} if kind == "keypoints" else {})
    report = run.report(gates=["map > 1"])
    assert (report.metrics, report.classes) == (due.metrics, due.classes)
    assert report.to_dict()["fingerprint"] == due.to_dict()["fingerprint"]
    assert not report.passed


@pytest.mark.parametrize(
    "params",
    [
        {"imgIds": [2, 3, 99]},
        {"catIds": [2, 4]},
        {"useCats": 0},
        {"useCats": 0, "catIds": [1, 3]},
        {"iouThrs": np.array([0.5, 0.75])},
        {"areaRng": [[0, 1e10], [0, 400], [400, 900], [900, 1e10]]},
    ],
)
def test_the_report_follows_the_parameters(files, params):
    run = evaluator(evalkit.coco, **params)
    finish(run)
    due = coco_numbers(run)
    assert {name: run.report().metrics[name] for name in due} == pytest.approx(due, abs=1e-12)


def test_masks_loaded_by_pycocotools_keep_their_sizes(folder):
    truth, results = loose_scenes(3, masks=True)
    save(truth, [{k: v for k, v in row.items() if k != "bbox"} for row in results])
    run = evaluator(ORIGINAL, "segm")
    metrics = evalkit.segment(run.cocoGt, run.cocoDt).metrics
    finish(run)
    assert {name: metrics[name] for name in coco_numbers(run)} == pytest.approx(coco_numbers(run))


def test_a_report_of_another_evaluation_is_refused(files):
    with pytest.raises(evalkit.InputError, match="gathered from batches"):
        in_batches(evalkit.coco, files[1], whole_batch).report()
    with pytest.raises(evalkit.InputError, match="101 recall points"):
        evaluator(evalkit.coco, recThrs=np.linspace(0, 1, 11)).report()


def test_a_renamed_class_reaches_the_report(files):
    run = evaluator(evalkit.coco)
    run.cocoGt.cats[1]["name"] = "crack"
    assert run.report().classes[0]["name"] == "crack"


def test_the_patch_reaches_earlier_and_later_imports_and_is_reversible(monkeypatch):
    def imported(name, source="from pycocotools.cocoeval import COCOeval"):
        monkeypatch.setitem(sys.modules, name, module := types.ModuleType(name))
        exec(source, vars(module))
        return module

    earlier, own = imported("earlier"), imported("own", "from evalkit.coco import COCOeval")
    subclassing = imported("sub", "from pycocotools.cocoeval import *\nclass Own(COCOeval): ...")
    with patch_pycocotools():
        patch_pycocotools().undo()  # a second patch does not end the first
        later = imported("later")
        assert pycocotools.coco.COCO is evalkit.coco.COCO
        assert earlier.COCOeval is later.COCOeval is evalkit.coco.COCOeval
        assert subclassing.COCOeval is ORIGINAL.COCOeval
    assert pycocotools.coco.COCO is ORIGINAL.COCO
    assert pycocotools.cocoeval.COCOeval is earlier.COCOeval is later.COCOeval is ORIGINAL.COCOeval
    assert own.COCOeval is evalkit.coco.COCOeval is not ORIGINAL.COCOeval
