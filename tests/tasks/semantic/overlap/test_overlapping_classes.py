"""`--multilabel` and nnU-Net's regions, against scikit-learn and against each class alone."""

import os

import nibabel
import numpy as np
import pytest
import torch
from scipy import ndimage, special
from sklearn.metrics import f1_score

import evalkit
from commands import refusal, report, write_json

pytestmark = pytest.mark.usefixtures("folder")
REGIONS = {"whole": [1, 2, 3], "core": [2, 3], "enhancing": 3}


def channels(shape=(3, 3, 12, 11)):
    """True masks that overlap, and logits. The first image has no negative logit."""
    rng = np.random.default_rng(0)
    field = ndimage.gaussian_filter(rng.normal(size=shape), (0, 0, *[1] * (len(shape) - 2)))
    field /= field.std()
    logits = (field + rng.normal(-0.3, 0.3, shape)).astype(np.float32)
    logits[0] = logits[0].clip(0.01, 0.4)
    return (field > 0.3).astype(np.uint8), logits


def dice_of_each(true, predicted, is_scored=None):
    is_scored = np.ones(true.shape, bool) if is_scored is None else is_scored
    sides = (side.swapaxes(0, 1) for side in (true, predicted, is_scored))
    return pytest.approx([f1_score(a[kept], b[kept]) for a, b, kept in zip(*sides, strict=True)])


def dice(result):
    document = result if isinstance(result, dict) else result.to_dict()
    return [row["dice"] for row in document["classes"]]


@pytest.mark.parametrize("shape", [(3, 3, 12, 11), (2, 9, 5, 10, 11)])
@pytest.mark.parametrize("form", ["logits", "probabilities", "masks", "white", "last", "list"])
def test_forms_of_channels(form, shape):
    true, logits = channels(shape)
    if form == "last":
        true, logits = true[:, :3], logits[:, :3]
    sides = {
        "logits": (true, logits),
        "probabilities": (true.astype(float), special.expit(logits)),
        "masks": (true > 0, logits >= 0),
        "white": (true * 255, np.uint8(255) * (logits >= 0)),
        "last": (np.moveaxis(true, 1, -1), np.moveaxis(logits, 1, -1)),
        "list": (list(true), list(logits)),
    }[form]
    spacing = (1, 1, 1) if form == "list" and len(shape) == 5 else ()
    result = evalkit.segment(*sides, multilabel=True, spacing=spacing)
    assert dice(result) == dice_of_each(true, logits >= 0)
    assert result.to_dict()["counts"]["pixels"] == true[:, 0].size
    assert "pixel_accuracy" not in result.metrics


@pytest.mark.parametrize("backend", ["numpy", "torch"])
def test_each_channel_scores_as_it_does_alone(backend):
    true, logits = channels()
    options = {"per_case": True, "per_object": True, "boundary": True, "threshold": 0.6}
    accumulator = evalkit.LabelMapAccumulator(multilabel=True, backend=backend, **options)
    for batch in (slice(1), slice(1, 3)):
        accumulator.update(torch.tensor(logits[batch]), torch.tensor(true[batch]))
    together = evalkit.segment(true, logits, multilabel=True, backend=backend, **options)
    assert accumulator.compute().metrics == together.metrics
    for n, row in enumerate(together.to_dict()["classes"]):
        (alone,) = evalkit.segment(true[:, n], logits[:, n], **options).to_dict()["classes"]
        assert row == alone | {"id": n, "name": str(n)}


def test_255_beside_1_is_void():
    true, logits = channels()
    with_void = true.copy()
    with_void[:, :2, :3] = 255
    result = evalkit.segment(with_void, logits, multilabel=True)
    assert dice(result) == dice_of_each(true, logits >= 0, with_void != 255)
    mixed = true * np.array([1, 255, 1], np.uint8)[:, None, None]
    with pytest.raises(evalkit.InputError, match="--ignore-index none"):
        evalkit.segment(mixed, logits, multilabel=True)
    result = evalkit.segment(mixed, logits, multilabel=True, ignore_index="none")
    assert dice(result) == dice_of_each(true, logits >= 0)


@pytest.mark.parametrize(
    ("change", "options", "says"),
    [
        (lambda true, logits: (true, logits), "", "--multilabel"),
        (lambda true, logits: (true[:, 0], logits), "--multilabel", "without an axis"),
        (lambda true, logits: (true, logits[:, :2]), "--multilabel", "it has 2 channels"),
        (lambda true, logits: (true * 2, logits), "--multilabel", "2 is not 0 or 1"),
        (lambda true, logits: (true, abs(logits)), "--multilabel", "--scores raw"),
        (lambda true, logits: (true, logits), "--multilabel --names a,b", "2 names"),
        (lambda true, logits: (true, logits[..., ::2]), "--multilabel", "--resize"),
    ],
)
def test_what_does_not_fit(change, options, says):
    true, predicted = change(*channels())
    np.save("truth.npy", true)
    np.save("preds.npy", predicted)
    assert says in refusal("segment", "truth.npy", "preds.npy", *options.split())


def in_regions(labels):
    return np.stack([np.isin(labels, region) for region in REGIONS.values()], axis=1)


@pytest.mark.parametrize("form", ["labels", "sigmoids", "softmax"])
def test_regions_of_nnunet(form):
    rng = np.random.default_rng(0)
    true = rng.integers(0, 5, (2, 9, 8, 7))
    predicted = np.where(rng.random(true.shape) < 0.3, 1, true % 4)
    stored = {
        "labels": predicted,
        "sigmoids": np.moveaxis(in_regions(predicted), 1, -1) * 0.8,
        "softmax": np.eye(4)[predicted] * 0.6 + 0.1,
    }[form]
    for side, stack in (("truth", true), ("preds", stored)):
        os.mkdir(side)
        for n, values in enumerate(stack.astype(np.float32)):
            nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), f"{side}/case_{n}.nii")
    names = write_json("dataset.json", {"labels": {"background": 0, **REGIONS, "ignore": 4}})
    command = "segment", "truth", "preds", "--names"
    document = report(*command, names, "--gate", "dice[core] >= 0.1", "--errors")
    is_scored = (true != 4)[:, None].repeat(3, 1)
    assert dice(document) == dice_of_each(in_regions(true), in_regions(predicted), is_scored)
    assert "4 is in no region" in refusal(*command, write_json("r.json", {"labels": REGIONS}))


def test_regions_in_python():
    true, predicted = np.random.default_rng(0).integers(0, 4, (2, 3, 8, 9))
    expected = dice_of_each(in_regions(true), in_regions(predicted))
    assert dice(evalkit.segment(true, predicted, names=REGIONS)) == expected
    accumulator = evalkit.LabelMapAccumulator(names=REGIONS)
    accumulator.update(predicted, in_regions(true))
    assert dice(accumulator.compute()) == expected


@pytest.mark.parametrize("classes", [5, 16])
@pytest.mark.parametrize("axis", [1, -1])
def test_many_overlapping_channels_are_not_taken_for_a_volume(classes, axis):
    field = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=(2, classes, 24, 24)), (0, 0, 3, 3)
    )
    true = np.moveaxis(field > 0.02, 1, axis)
    predicted = np.moveaxis(field > 0.04, 1, axis)
    np.save("true.npy", true)
    np.save("predicted.npy", predicted)
    message = refusal("segment", "true.npy", "predicted.npy")
    assert "--multilabel" in message
    assert "--spacing" in message
    as_volumes = evalkit.segment(true, predicted, spacing=(1, 1, 1))
    assert as_volumes.metrics["dice"] == pytest.approx(f1_score(true.ravel(), predicted.ravel()))


def test_a_thin_volume_whose_slices_hang_together_is_read():
    field = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=(2, 6, 24, 24)), (0, 1.5, 3, 3)
    )
    true = field > 0
    predicted = field > 0.01
    result = evalkit.segment(true, predicted)
    assert result.metrics["dice"] == pytest.approx(f1_score(true.ravel(), predicted.ravel()))
    assert any("--multilabel" in note for note in result.to_dict()["display"]["notes"])
