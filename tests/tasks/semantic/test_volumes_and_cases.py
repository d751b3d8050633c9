"""Volumes, single cases, surfaces, the background and raw heat maps."""

import csv
import os

import nibabel
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from scipy.spatial.distance import cdist
from sklearn.metrics import f1_score

import evalkit
from commands import SAMPLES, invoke, refusal, report, table, write_csv

pytestmark = pytest.mark.usefixtures("folder")
SPACING = (0.75, 1.0, 2.5)
AFFINE = np.array([[-0.75, 0, 0, 30], [0, 1, 0, -12], [0, 0, 2.5, 7], [0, 0, 0, 1]])
NAMES = ("case_dice", "hd", "hd95", "assd", "nsd")
FILES = "segment", "truth.nii.gz", "predicted.nii.gz", "--per-case", "--tolerance", 2


def blobs(seed, shape=(3, 9, 8, 7)):
    """They touch the border, and some cases lack a class on one side or on both."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=shape), (0, *[1.2] * (len(shape) - 1)))
    sides = [field, field + rng.normal(0, 0.3 * field.std(), shape)]
    true, predicted = (np.digitize(side / field.std(), (0.2, 1.3)) for side in sides)
    for side in (true, predicted):
        side[-1][side[-1] == rng.integers(1, 4)] = 0
    return true, predicted


def brute_force(true, predicted, spacing, tolerance):
    if not true.any() or not predicted.any():
        return [0, *[np.linalg.norm(np.multiply(true.shape, spacing))] * 3, 0]
    ours, theirs = (
        np.argwhere(m & ~ndimage.binary_erosion(m)) * spacing for m in (true, predicted)
    )
    distances = cdist(ours, theirs)
    sides = distances.min(0), distances.min(1)
    both, hd95 = np.concatenate(sides), max(np.percentile(side, 95) for side in sides)
    dice = 2 * (true & predicted).sum() / (true.sum() + predicted.sum())
    return [dice, both.max(), hd95, both.mean(), (both <= tolerance).mean()]


def means(true, predicted, spacing, tolerances=(2, 2)):
    by_class = [
        np.mean(cases, axis=0)
        for label, tolerance in enumerate(tolerances, 1)
        if (
            cases := [
                brute_force(ours == label, theirs == label, spacing, tolerance)
                for ours, theirs in zip(true, predicted, strict=True)
                if label in ours or label in theirs
            ]
        )
    ]
    return pytest.approx(np.mean(by_class, axis=0).tolist(), abs=1e-9)


def figures(metrics):
    return [metrics[name] for name in NAMES]


def save(name, values, affine=AFFINE, dtype=np.uint8):
    nibabel.save(nibabel.Nifti1Image(values.astype(dtype), affine), name)


@settings(max_examples=20)
@given(st.integers(0, 1000), st.booleans(), st.sampled_from(["numpy", "torch"]))
def test_cases_equal_brute_force(seed, volumes, backend):
    true, predicted = blobs(seed) if volumes else blobs(seed, (4, 16, 13))
    spacing = SPACING[: true.ndim - 1]
    options = {"spacing": spacing, "tolerance": [2, "lesion=1"], "names": "air,organ,lesion"}
    found = evalkit.segment(true, predicted, per_case=True, backend=backend, **options)
    assert figures(found.metrics) == means(true, predicted, spacing, (2, 1))


def test_a_miss_counts_and_ignored_pixels_do_not():
    true, predicted = np.zeros((2, 3, 6, 8), int)
    true[0, :2], true[1, :2], true[1, 4:], predicted[1, :2], predicted[1, 4:] = 1, 1, 255, 1, 1
    predicted[2, 0, 0] = 1
    (row,) = evalkit.segment(true, predicted, per_case=True).to_dict()["classes"]
    assert [row[key] for key in ("cases", "missed_cases", "false_cases")] == [3, 1, 1]
    assert figures(row) == [pytest.approx(1 / 3), *[pytest.approx(20 / 3)] * 3, None]


def test_the_background_enters_no_mean():
    true, predicted = blobs(0, (4, 16, 13))
    found = evalkit.segment(true, predicted, background=0)
    due = f1_score(true.ravel(), predicted.ravel(), labels=[1, 2], average="macro")
    assert found.metrics["mean_dice"] == pytest.approx(due)
    assert evalkit.segment(true, true * 0, background="air", names="air,a,b").metrics["miou"] == 0
    with pytest.raises(evalkit.InputError, match="background"):
        evalkit.segment(true, predicted, baseline=found)


@pytest.mark.parametrize("form", ["labels", "channel", "scores", "scores last", "one-hot", "list"])
def test_forms_of_volumes(form):
    true, predicted = blobs(1)
    scores = np.moveaxis(np.eye(3)[predicted], -1, 1) + 0.25
    sides = {
        "labels": (true, predicted),
        "channel": (true[:, None], predicted[:, None]),
        "scores": (true, scores),
        "scores last": (true, np.moveaxis(scores, 1, -1)),
        "one-hot": (np.moveaxis(np.eye(3)[true], -1, 1), scores),
        "list": (list(true[:, None]), list(scores)),
    }[form]
    due, options = means(true, predicted, (1, 1, 1)), {"per_case": True, "tolerance": 2}
    found = evalkit.segment(*sides, **options)
    assert (figures(found.metrics), found.to_dict()["counts"]["images"]) == (due, 3)
    accumulator = evalkit.LabelMapAccumulator(**options)
    for batch in (slice(2), slice(2, 3)):
        accumulator.update(*(torch.tensor(np.array(side[batch])) for side in sides[::-1]))
    assert figures(accumulator.compute().metrics) == due


def test_what_may_be_channels_needs_a_spacing():
    true, predicted = (side[:, :3] > 0 for side in blobs(1))
    with pytest.raises(evalkit.InputError, match="--spacing"):
        evalkit.segment(true, predicted)
    found = evalkit.segment(true[0], predicted[0], spacing=SPACING, per_case=True, tolerance=2)
    assert figures(found.metrics) == means(true[:1], predicted[:1], SPACING)


@pytest.mark.parametrize(
    "turn", [[[0, 1], [1, 1], [2, 1]], [[0, -1], [1, 1], [2, -1]], [[2, 1], [0, -1], [1, 1]]]
)
def test_nifti_is_aligned_by_its_header(turn):
    true, predicted = blobs(2)
    save("truth.nii.gz", true[0], dtype=np.float32)
    image = nibabel.Nifti1Image(predicted[0].astype(np.int16), AFFINE + np.eye(4, k=1) * 1e-6)
    nibabel.save(image.as_reoriented(np.array(turn)), "predicted.nii.gz")
    assert figures(report(*FILES)["metrics"]) == means(true[:1], predicted[:1], SPACING)
    found = report(*FILES, "--spacing", "3,1,1")
    assert figures(found["metrics"]) == means(true[:1], predicted[:1], (3, 1, 1))


@pytest.mark.parametrize(
    ("affine", "says"),
    [(np.eye(4), "spacing is 1 x 1 x 1"), (AFFINE + np.eye(4, k=3), "corners are up to 1 mm")],
)
def test_nifti_elsewhere_is_refused(affine, says):
    save("truth.nii.gz", blobs(2)[0][0])
    save("predicted.nii.gz", blobs(2)[1][0], affine)
    assert says in refusal(*FILES)


def test_nifti_with_probabilities_or_damage():
    true, predicted = blobs(2)
    save("truth.nii.gz", true[0])
    save("predicted.nii.gz", np.eye(3)[predicted[0]] * 0.8, dtype=np.float32)
    assert figures(report(*FILES)["metrics"]) == means(true[:1], predicted[:1], SPACING)
    os.truncate("predicted.nii.gz", os.path.getsize("predicted.nii.gz") - 60)
    assert "cannot be read as NIfTI" in refusal(*FILES)


def test_the_cases_are_in_the_json_and_the_csv():
    scans = SAMPLES / "scans"
    command = "segment", scans / "truth", scans / "predicted", "--per-case", "--names"
    gate = "--gate", "missed_cases[*] <= 0"
    intervals = "--intervals", "--resamples", 100
    found = report(*command, scans / "dataset.json", *gate, *intervals, "-o", "c.csv", status=1)
    with open("c.csv") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(table(found, "cases")["rows"]) == 12
    assert list(rows[0].values())[:3] == ["scan_3.nii.gz", "lesion", "missed"]
    assert invoke(*command, scans / "dataset.json", "-o", "page.html").exit_code == 0


@pytest.mark.parametrize("dtype", [np.float32, np.uint16])
def test_raw_heat_maps(dtype):
    rng = np.random.default_rng(0)
    true = rng.random((3, 8, 9)) < 0.3
    heat = (rng.uniform(40, 300, true.shape) + 100 * true).astype(dtype)
    due = pytest.approx(f1_score(true.ravel(), heat.ravel() >= 210))
    options = {"scores": "raw", "threshold": 210, "background": 0}
    assert evalkit.segment(true, heat, **options).metrics["mean_dice"] == due
    accumulator = evalkit.LabelMapAccumulator(**options)
    accumulator.update(heat, true)
    assert accumulator.compute().metrics["mean_dice"] == due
    for side, stack in (("truth", true), ("heat", heat)):
        os.mkdir(side)
        for n, values in enumerate(stack):
            Image.fromarray(values).save(f"{side}/{n}.tiff")
    assert evalkit.segment("truth", "heat", **options).metrics["mean_dice"] == due
    assert "--threshold" in refusal("segment", "truth", "heat", "--scores", "raw")


def test_scans_go_by_their_case_names():
    scans = SAMPLES / "scans"
    write_csv("s.csv", ["id", "patient"], [(f"scan_{n}", n // 2) for n in range(6)])
    options = "--per-case", "--slices", "s.csv", "--groups", "patient", "--intervals"
    found = report("segment", scans / "truth", scans / "predicted", *options, "--resamples", 100)
    assert min(interval["lower"] for interval in found["intervals"]) == 0
    assert found["settings"]["spacings"] == [[0.8, 0.8, 2.5]]


def test_scaled_labels_and_nnunets_ignore_label():
    true, predicted = blobs(2)
    save("truth.nii.gz", true[0])
    image = nibabel.Nifti1Image(predicted[0].astype(float), AFFINE, dtype=np.uint8)
    nibabel.save(image, "predicted.nii.gz")
    assert figures(report(*FILES)["metrics"]) == means(true[:1], predicted[:1], SPACING)
    save("predicted.nii.gz", predicted[0] > 0)
    document = report(*FILES, "--names", "air,organ,ignore", "--strict")
    assert document["counts"]["ignored"] == (true[0] == 2).sum() > 0


def test_boundary_iou_of_label_maps():
    true, predicted = blobs(3, (4, 30, 40))

    def band(masks):  # 0.03 of a diagonal of 50 rounds to 2
        return masks & ~ndimage.binary_erosion(masks, np.ones((1, 5, 5)))

    bands = [(band(true == n), band(predicted == n)) for n in range(3)]
    due = [(a & b).sum() / (a | b).sum() for a, b in bands]
    options = {"boundary": True, "boundary_ratio": 0.03}
    accumulator = evalkit.LabelMapAccumulator(**options)
    accumulator.update(predicted, true)
    for found in (
        evalkit.segment(true, predicted, intervals=True, resamples=100, **options),
        accumulator.compute(),
    ):
        assert [row["boundary_iou"] for row in found.to_dict()["classes"]] == pytest.approx(due)
        assert found.metrics["boundary_iou"] == pytest.approx(np.mean(due))
