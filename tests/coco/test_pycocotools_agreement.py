"""Seeded scenes, parameters and mutations, on which evalkit.coco must equal pycocotools."""

import copy
import json
import pickle

import numpy as np
import pytest

import evalkit.coco
from dropin import KINDS, ORIGINAL, agree, evaluator, finish, scene, summary
from scenes import save


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(12))
def test_plain_use_is_equal_in_everything(folder, core, kind, seed):
    save(*scene(seed, kind))

    def steps(library):
        run = evaluator(library, kind)
        seen = finish(run)
        if library is evalkit.coco:
            assert run._curves is not None, "it fell back to pycocotools"
            assert ("anns" in vars(run.cocoDt)) == (core != "native")
        return seen, run.ious, run.evalImgs, vars(run.params), vars(run._paramsEval)

    agree(steps)


def change_params(rng, params):
    def some(ids):
        return [*rng.permutation(ids)[: rng.integers(1, len(ids) + 1)].tolist(), 999]

    choices = {
        "imgIds": some(params.imgIds) * 2,
        "catIds": some(params.catIds),
        "useCats": 0,
        "maxDets": [[2, 1, 100], [1, 3, 5], [100, 300, 1000], [1, 1, 20]][rng.integers(4)],
        "iouThrs": np.array([[0.75, 0.5], [0.1, 0.1, 1], [0, 0.5], [0.3]][rng.integers(4)]),
        "recThrs": [np.linspace(0, 1, 11), [0, 0.03, 0.5, 1.5], [0.2, 0.5]][rng.integers(3)],
        "areaRng": [[0, 1e10], [0, 256], [256, 256 + rng.choice([0, 768])], [300, 1e10]],
    }
    for name, value in choices.items():
        if rng.random() < 0.3:
            setattr(params, name, value)
            params.areaRngLbl = ["all", "small", "medium", "large"][-len(params.areaRng) :]


def change_files(rng, truth, results):
    objects = truth["annotations"]
    if rng.random() < 0.3:
        for annotation in objects:
            annotation["id"] -= 1
    if rng.random() < 0.1:
        objects[0]["id"] = objects[-1]["id"]
    if rng.random() < 0.1:
        objects[0]["image_id"] = str(objects[0]["image_id"])
    if rng.random() < 0.2:
        objects[0]["ignore"] = 1
    if rng.random() < 0.2:
        results[-1] |= {"category_id": 999, "area": 1, "id": 0, "iscrowd": 1}
    if rng.random() < 0.1 and "bbox" in results[0]:
        results[-1]["bbox"][2] *= -1
    if rng.random() < 0.1:
        results[-1]["score"] = float("inf")


def any_of(rng, annotations):
    return list(annotations.values())[rng.integers(len(annotations))]


def weaken(run):
    for entry in filter(None, run.evalImgs):
        entry["dtMatches"][-1] = 0


BEFORE = [
    lambda rng, run: any_of(rng, run.cocoGt.anns).update(iscrowd=1),
    lambda rng, run: any_of(rng, run.cocoGt.anns).update(area=5000),
    lambda rng, run: any_of(rng, run.cocoDt.anns).update(score=np.float32(0.7), area=3),
    lambda rng, run: any_of(rng, run.cocoDt.imgToAnns).pop(),
    lambda rng, run: run.cocoGt.dataset["annotations"].pop(),  # unseen until createIndex
    lambda rng, run: (run.cocoGt.dataset["annotations"].reverse(), run.cocoGt.createIndex()),
    lambda rng, run: setattr(run.cocoGt, "dataset", {}),
    lambda rng, run: setattr(run.cocoDt, "imgToAnns", {}),
    lambda rng, run: any_of(rng, copy.copy(run.cocoDt).anns).update(score=2),
    lambda rng, run: any_of(rng, copy.deepcopy(run.cocoDt).anns).update(score=2),
    lambda rng, run: any_of(rng, run.cocoGt.imgs).update(height=40),
    lambda rng, run: setattr(run, "cocoDt", run.cocoGt.loadRes(json.loads(read_results()))),
    lambda rng, run: setattr(run, "cocoDt", type(run.cocoGt)()),
]
BETWEEN = [
    lambda rng, run: weaken(run),
    lambda rng, run: run.evalImgs.reverse(),
    lambda rng, run: run.ious.clear(),
    lambda rng, run: setattr(run, "cocoDt", None),
    lambda rng, run: any_of(rng, run.cocoGt.anns).update(iscrowd=1, area=1),
    lambda rng, run: setattr(run.params, "imgIds", run.params.imgIds[:1]),
    lambda rng, run: setattr(run.params, "catIds", run.params.catIds[1:]),
    lambda rng, run: setattr(run._paramsEval, "maxDets", run.params.maxDets[::-1]),
]
AFTER = [
    lambda rng, run: run.eval["precision"].__imul__(0.5),
    lambda rng, run: setattr(run, "eval", run.eval | {"recall": run.eval["recall"] / 2}),
    lambda rng, run: run.accumulate(),
    lambda rng, run: (run.evaluate(), run.accumulate()),
]


def read_results():
    with open("results.json") as file:
        return file.read()


def perhaps(rng, changes, run):
    if rng.random() < 0.45:
        changes[rng.integers(len(changes))](rng, run)
    copies = [copy.deepcopy, lambda run: pickle.loads(pickle.dumps(run))]
    return copies[rng.integers(2)](run) if rng.random() < 0.2 else run


def mutated_run(library, kind, seed):
    rng = np.random.default_rng([seed, 1])
    run = evaluator(library, kind)
    change_params(rng, run.params)
    run = perhaps(rng, BEFORE, run)
    run.evaluate()
    run = perhaps(rng, BETWEEN, run)
    run.accumulate()
    run = perhaps(rng, AFTER, run)
    return summary(run), run.evalImgs, run.ious, vars(run.params)


@pytest.mark.parametrize("block", range(6))
def test_any_parameters_and_mutations_give_pycocotools_results(folder, block):
    compared = 0
    for seed in range(40 * block, 40 * block + 40):
        kind = KINDS[seed % 3]
        truth, results = scene(seed, kind)
        change_files(np.random.default_rng(seed), truth, results)
        save(truth, results)
        try:
            mutated_run(ORIGINAL, kind, seed)
        except (AttributeError, IndexError, KeyError, TypeError, ValueError):
            continue  # pycocotools has no answer
        agree(lambda library, kind=kind, seed=seed: mutated_run(library, kind, seed))
        compared += 1
    assert compared > 30


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_the_annotations_appear_as_pycocotools_has_them(folder, kind, seed):
    truth, results = scene(seed, kind)
    save({"info": {"year": 2026}} | truth, results)

    def steps(library):
        run = evaluator(library, kind)
        names = "dataset", "anns", "imgs", "cats", "imgToAnns", "catToImgs"
        sides = [run.cocoDt, run.cocoGt][:: 1 if seed % 2 else -1]
        for coco in sides:
            assert coco.dataset["images"][0] is coco.imgs[coco.dataset["images"][0]["id"]]
            assert coco.dataset["categories"][0] is next(iter(coco.cats.values()))
        return [getattr(coco, name) for coco in sides for name in names]

    agree(steps)


@pytest.mark.parametrize(("written", "kind"), [("segm", "bbox"), ("bbox", "segm")])
@pytest.mark.parametrize("seed", range(4))
def test_results_of_one_kind_are_evaluated_as_another(folder, written, kind, seed):
    save(scene(seed, "segm")[0], scene(seed, written)[1])
    agree(lambda library: finish(evaluator(library, kind)))


@pytest.mark.parametrize("seed", range(4))
def test_keypoint_results_are_evaluated_as_boxes(folder, seed):
    save(*scene(seed, "keypoints"))
    agree(lambda library: finish(evaluator(library, "bbox")))
