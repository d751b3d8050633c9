"""`--per-object` and `--instance-ids`, against SciPy's components and its dense assignment."""

import csv
import os

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

import evalkit
from commands import invoke, refusal, report, suspects, table, write_csv
from evalkit.tasks.semantic.structures import Structures
from thread_ranks import report_on_ranks

pytestmark = pytest.mark.usefixtures("folder")
NAMES = ("object_tp", "object_fp", "object_fn", "pq")


def scene(seed, shape=(4, 24, 22)):
    """Two classes of blobs, some on the border. One case has no truth, and one no prediction."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=shape), (0, *[0.9] * (len(shape) - 1)))
    field /= field.std()
    sides = field, field + rng.normal(0, 0.3, shape)
    true, predicted = ((side > 1.2) + 2 * (side < -1.2) for side in sides)
    true[0] = 0
    predicted[1] = 0
    return true, predicted


def components(mask):
    return ndimage.label(mask, np.ones((3,) * mask.ndim))[0]


def oracle(true_ids, pred_ids, least_iou=0.5, min_size=1):
    """TP, FP, FN and PQ of maps that number their objects."""
    tp = objects = predictions = iou_sum = 0
    for sides in zip(true_ids, pred_ids, strict=True):
        truth, preds = (
            [ids == n for n in np.unique(ids) if n and (ids == n).sum() >= min_size]
            for ids in sides
        )
        iou = np.array([[(a & b).sum() / (a | b).sum() for b in preds] for a in truth])
        iou = iou.reshape(len(truth), len(preds))
        may_match = (iou >= least_iou) & (iou > 0)
        chosen = linear_sum_assignment(may_match * (1000 + iou), maximize=True)
        tp += may_match[chosen].sum()
        iou_sum += (iou * may_match)[chosen].sum()
        objects += len(truth)
        predictions += len(preds)
    pq = 2 * iou_sum / (objects + predictions)
    return [tp, predictions - tp, objects - tp, pytest.approx(pq)]


def figures(metrics):
    return [metrics[name] for name in NAMES]


def saved(true, predicted):
    np.save("truth.npy", true)
    np.save("preds.npy", predicted)
    return "segment", "truth.npy", "preds.npy"


@pytest.mark.parametrize("backend", ["numpy", "torch"])
@pytest.mark.parametrize(
    ("shape", "iou", "min_size"),
    [((4, 24, 22), 0.5, 1), ((4, 24, 22), 0, 1), ((4, 7, 12, 11), 0.1, 3)],
)
def test_each_class_equals_the_oracle(backend, shape, iou, min_size):
    true, predicted = scene(0, shape)
    options = "--per-object", "--iou", iou, "--min-size", min_size, "--backend", backend
    document = report(*saved(true, predicted), *options)
    rows = document["classes"]
    for label, row in enumerate(rows, 1):
        sides = ([components(case == label) for case in side] for side in (true, predicted))
        assert figures(row) == oracle(*sides, iou, min_size)
    metrics = document["metrics"]
    assert metrics["object_fp"] == sum(row["object_fp"] for row in rows)
    assert metrics["object_fp_per_case"] == metrics["object_fp"] / 4
    recalls = [row["object_tp"] / (row["object_tp"] + row["object_fn"]) for row in rows]
    assert metrics["object_recall"] == pytest.approx(np.mean(recalls))


def test_a_tie_at_the_threshold_matches_once():
    true = np.array([[[1, 1, 1, 1]]]).repeat(2, 1)
    halves = np.array([[[1, 1, 2, 2]]]).repeat(2, 1)
    assert figures(evalkit.segment(true, halves, instance_ids=True).metrics) == [1, 1, 0, 1 / 3]


def cells():
    """Their ids pass 255, and differ between the sides."""
    true, predicted = (np.array([components(case > 0) for case in side]) for side in scene(1))
    return np.where(true, true + 250, 0), np.where(predicted, 262 - predicted, 0)


def test_instance_ids_in_files_tensors_and_batches():
    true, predicted = cells()
    assert 255 in true and 255 in predicted  # noqa: PT018
    for side, stack in (("truth", true), ("preds", predicted)):
        os.mkdir(side)
        for n, ids in enumerate(stack):
            Image.fromarray(ids.astype(np.uint16)).save(f"{side}/{n}.png")
    document = report("segment", "truth", "preds", "--instance-ids", "--names", "cell", "--strict")
    assert figures(document["metrics"]) == oracle(true, predicted)
    assert document["classes"][0]["name"] == "cell"
    assert document["classes"][0]["support"] == np.count_nonzero(true)
    accumulator = evalkit.LabelMapAccumulator(instance_ids=True, backend="torch")
    for batch in (slice(3), slice(3, 4)):
        accumulator.update(torch.tensor(predicted[batch]), torch.tensor(true[batch]))
    assert accumulator.compute().metrics == document["metrics"]


def test_ignored_pixels_leave_both_sides():
    true, predicted = cells()
    true[:, :6] = -1
    assert "--ignore-index -1" in refusal(*saved(true, predicted), "--instance-ids")
    metrics = evalkit.segment(true, predicted, instance_ids=True, ignore_index=-1).metrics
    assert figures(metrics) == oracle(true[:, 6:], predicted[:, 6:])


def test_ids_and_plain_masks_are_told_apart():
    true, predicted = cells()
    rng = np.random.default_rng(0)
    shuffled = [np.append(0, rng.permutation(300) + 1)[ids] for ids in true]
    assert "--instance-ids" in refusal(*saved(true, shuffled), "--per-object")
    assert suspects(report(*saved(true, predicted > 0), "--instance-ids")) == {"single_instance_id"}
    baseline = evalkit.segment(true, predicted, instance_ids=True)
    with pytest.raises(evalkit.InputError, match="different ground truth"):
        evalkit.segment(true.clip(0, 252), predicted, instance_ids=True, baseline=baseline)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--iou 0.3", "without --per-object"),
        ("--min-size 0", "without --per-object"),
        ("--per-object --iou 0.5,0.75", "one value"),
        ("--per-object --object-sizes 9,3", "100,1000"),
        ("--instance-ids --class-map 1=2", "does not apply"),
    ],
)
def test_options_that_do_not_fit(options, says):
    assert says in refusal(*saved(*scene(0)), *options.split())


def test_sizes_and_positions_in_a_scan(monkeypatch):
    true = np.zeros((30, 20, 10), np.uint8)
    true[:10, :10, :5] = 1
    predicted = true.copy()
    true[20:23, 15, 7] = true[23, 16, 8] = true[29, 19, 9] = 1
    for name, values in (("truth", true), ("preds", predicted)):
        nibabel.save(nibabel.Nifti1Image(values, np.diag([1, 2, 3, 1])), f"{name}.nii")
    command = "segment", "truth.nii", "preds.nii", "--per-case"
    assert "--per-object" in invoke(*command).stdout

    loads = []
    load = Structures.load
    monkeypatch.setattr(Structures, "load", lambda *args: loads.append(1) or load(*args))
    document = report(
        *command, "--per-object", "--object-sizes", "24,3000", "--errors-csv", "m.csv"
    )
    assert len(loads) == 1
    sizes = [document["metrics"][f"object_recall_{size}"] for size in ("small", "medium", "large")]
    assert sizes == [0, 0, 1]
    missed = table(document, "missed_objects")["rows"]
    places = [[row[key] for key in ("size", "x", "y", "z")] for row in missed]
    assert places == [[24, 22, 15, 7], [6, 29, 19, 9]]
    with open("m.csv") as file:
        assert any(row.get("x") == "29" for row in csv.DictReader(file))


@pytest.mark.parametrize(
    ("gate", "status"),
    [
        ("object_fn[found] <= 0", 0),
        ("object_fn <= 0", 0),
        ("object_fn <= 1", 1),  # there is one object, so no model could fail
        ("object_fn[tiny] <= 0", 1),
        ("object_fn[false] <= 0", 1),
        ("object_recall[found] >= 0.9", 0),
        ("object_recall[*] >= 0.9", 1),  # --min-size leaves the tiny class no object
        ("object_fp[found] <= 0", 0),
        ("object_fp[*] <= 0", 1),
        ("object_fp <= 1", 0),
    ],
)
def test_gates_need_objects_to_miss(gate, status):
    true = np.zeros((1, 9, 9), int)
    true[0, :3, :3] = 1
    true[0, 8, 8] = 2
    predicted = true.copy()
    predicted[0, 5:7, :2] = 3
    names = "--names", "none,found,tiny,false", "--allow", "classes_without_truth"
    options = "--per-object", "--min-size", 2, *names, "--gate", gate
    assert report(*saved(true, predicted), *options, status=status)["gates"]


def test_a_fold_without_a_class_keeps_its_false_objects():
    with_both = np.array([[[1, 0, 2], [0, 0, 0]]])
    folds = {"a": with_both, "b": with_both}
    result = evalkit.segment([with_both, with_both % 2], folds, folds=True, per_object=True)
    assert [row["object_fp"] for row in result.to_dict()["classes"]] == [0, 0.5]


def test_ranks_agree_and_the_csv_has_each_case():
    command = *saved(*scene(0)), "--per-object", "-o", "cases.csv"
    document = report(*command)
    assert report_on_ranks(2, *command)[0]["tables"] == document["tables"]
    with open("cases.csv") as file:
        false = sum(int(row["false"]) for row in csv.DictReader(file))
    assert false == document["metrics"]["object_fp"]


def test_slices_intervals_and_models():
    true, predicted = scene(3, (9, 24, 22))
    command = saved(true, predicted)
    np.save("worse.npy", np.where(np.arange(22) % 3, predicted, 0))
    write_csv("sites.csv", ["site"], [["a"]] * 5 + [["b"]] * 4)
    options = "--per-object", "--resamples", 100
    document = report(*command, *options, "--slices", "sites.csv", "--intervals")
    alone = evalkit.segment(true[5:], predicted[5:], per_object=True).metrics
    assert document["slices"][1]["metrics"] == pytest.approx(alone)
    interval = next(each for each in document["intervals"] if each["metric"] == "object_recall")
    assert interval["lower"] < document["metrics"]["object_recall"] < interval["upper"]
    leaderboard = report(*command, "worse.npy", "--models", *options)["leaderboard"]
    assert (leaderboard["rank_by"]["name"], leaderboard["leader"]) == ("object_f1", "preds")
    gate = "--baseline", "preds.npy", "--gate", "object_recall not worse"
    report("segment", "truth.npy", "worse.npy", *options, *gate, status=1)


def test_accumulators_that_ignored_other_pixels_cannot_be_merged():
    first = evalkit.LabelMapAccumulator(instance_ids=True, ignore_index=9)
    with pytest.raises(evalkit.InputError, match="ignore_index"):
        first.merge(evalkit.LabelMapAccumulator(instance_ids=True))
