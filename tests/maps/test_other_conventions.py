"""Good label maps and anomaly maps, saved by another convention."""

import numpy as np
import pytest
from scipy import ndimage
from sklearn import metrics as sk

from commands import advice, refusal, report

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(0)
FIELDS = ndimage.gaussian_filter(RNG.normal(size=(12, 4, 32, 32)), 3, axes=(2, 3))
TRUE = FIELDS.argmax(axis=1)
PREDICTED = (FIELDS + RNG.normal(0, 0.01, FIELDS.shape)).argmax(axis=1)
DEFECTS = (FIELDS[:, 0] > 0.08) & (np.arange(12) % 2 == 0)[:, None, None]
SCORES = DEFECTS * 3 + RNG.normal(size=DEFECTS.shape)


def saved(task, truth, predictions):
    np.save("a.npy", truth)
    np.save("b.npy", predictions)
    return task, "a.npy", "b.npy"


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize(
    ("task", "truth", "predictions"), [("segment", TRUE, PREDICTED), ("anomaly", DEFECTS, SCORES)]
)
def test_the_eight_flips_and_turns(task, truth, predictions, turns, is_mirrored):
    moved = np.rot90(predictions[..., ::-1] if is_mirrored else predictions, turns, axes=(1, 2))
    if turns or is_mirrored:
        assert "flipped_maps" in refusal(*saved(task, truth, moved))
    else:
        assert report(*saved(task, truth, moved), "--strict")["task"] == task


def test_swapped_classes():
    command = saved("segment", TRUE, np.array([0, 2, 1, 3])[PREDICTED])
    flag = advice(refusal(*command), "--class-map")
    due = sk.jaccard_score(TRUE.ravel(), PREDICTED.ravel(), average="macro")
    assert report(*command, *flag)["metrics"]["miou"] == pytest.approx(due)


def test_values_that_number_objects():
    cells = np.kron(np.arange(1, 10).reshape(3, 3), np.pad(np.ones((6, 6), int), 2))
    renumbered = [np.append(0, RNG.permutation(9) + 1)[cells] for _ in range(4)]
    assert "instance_ids" in refusal(*saved("segment", [cells] * 4, renumbered))


def pixel_auroc(*arguments):
    return report(*arguments, "--strict")["metrics"]["pixel_auroc"]


def test_void_pixels_in_masks_of_defects():
    masks = DEFECTS.astype(np.uint8)
    masks[:, :3] = 255
    command = saved("anomaly", masks, SCORES)
    flag = advice(refusal(*command), "--ignore-index")
    due = sk.roc_auc_score(DEFECTS[:, 3:].ravel(), SCORES[:, 3:].ravel())
    assert pixel_auroc(*command, *flag) == pytest.approx(due, abs=1e-4)


@pytest.mark.parametrize(
    ("masks", "scores", "flags"),
    [
        (DEFECTS, -SCORES, ["--negate-scores"]),
        (~DEFECTS, SCORES, ["--black-defects"]),
        (
            np.where(DEFECTS, 255, RNG.random(DEFECTS.shape) < 0.1).astype(np.uint8),
            SCORES,
            ["--mask-threshold", "0.5"],
        ),
    ],
)
def test_the_advised_option_for_anomalies(masks, scores, flags):
    command = saved("anomaly", masks, scores)
    assert " ".join(flags) in refusal(*command)
    due = sk.roc_auc_score(DEFECTS.ravel(), SCORES.ravel())
    assert pixel_auroc(*command, *flags) == pytest.approx(due, abs=1e-4)
