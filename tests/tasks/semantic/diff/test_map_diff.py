"""`evalkit diff` on label maps, against plain NumPy."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit, softmax

import evalkit
from commands import SAMPLES, refusal, report, write_json
from evalkit.report.provenance import RECORD_FILE

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def logits():
    random = np.random.default_rng(0)
    original = random.normal(0, 2, (5, 3, 12, 16))
    return original, original + random.normal(0, 1, original.shape)


def save(folder, maps, ending="png"):
    Path(folder).mkdir()
    for number, values in enumerate(maps):
        if ending == "png":
            Image.fromarray(values.astype(np.uint8)).save(f"{folder}/{number}.png")
        else:
            np.save(f"{folder}/{number}.npy", values)
    return folder


def test_labels_and_scores_in_any_storage(logits):
    first, second = (side.argmax(axis=1) for side in logits)
    share = (first == second).mean()
    folders = [
        save("labels", first),
        save("scores", logits[0], "npy"),
        save("channels_last", np.moveaxis(logits[0], 1, -1), "npy"),
    ]
    for other in (save("other_labels", second), save("other_scores", logits[1], "npy")):
        for reference in folders:
            assert report("diff", reference, other)["metrics"]["agreement"] == share
    for reference in (first, first.astype(float), logits[0], {"logits": logits[0]}, list(first)):
        for other in (second, logits[1]):
            assert evalkit.diff(reference, other)["agreement"] == share

    for label, row in enumerate(report("diff", "labels", "other_labels")["classes"]):
        both = ((first == label) & (second == label)).sum()
        assert row["agreement"] == 2 * both / ((first == label).sum() + (second == label).sum())


def test_scores_are_compared_as_probabilities(logits):
    first, second = (softmax(side, axis=1) for side in logits)
    differences = np.abs(first - second).max(axis=1)
    metrics = evalkit.diff(logits[0] + 3, second).metrics
    assert metrics["max_score_difference"] == pytest.approx(differences.max())
    assert metrics["mean_score_difference"] == pytest.approx(differences.mean())
    assert evalkit.diff(first, second.argmax(axis=1))["max_score_difference"] is None


@pytest.mark.parametrize("threshold", [None, 0.7])
def test_one_score_for_each_pixel(logits, threshold):
    first, second = (expit(side[:, :1]) for side in logits)
    metrics = evalkit.diff(logits[0][:, :1], second, threshold=threshold).metrics
    cutoff = threshold or 0.5
    assert metrics["agreement"] == ((first >= cutoff) == (second >= cutoff)).mean()
    assert metrics["max_score_difference"] == pytest.approx(np.abs(first - second).max())


def test_every_pixel_counts_unless_it_is_ignored(logits):
    labels = logits[0].argmax(axis=1)
    abstaining = np.where(np.arange(16) < 4, 255, labels)
    assert evalkit.diff(abstaining, labels)["agreement"] == 0.75
    assert evalkit.diff(labels, abstaining, names="a,b,c")["agreement"] == 0.75
    assert evalkit.diff(abstaining, labels, ignore_index=255)["agreement"] == 1


def test_white_and_grey_masks(logits):
    first, second = (expit(side[:, 0]) for side in logits)
    share = ((first >= 0.5) == (second >= 0.5)).mean()
    files = save("white", 255 * (first >= 0.5)), save("ones", second >= 0.5)
    assert report("diff", *files)["metrics"]["agreement"] == share
    files = save("a", (255 * first).round()), save("b", (255 * second).round())
    assert "--threshold 0.5" in refusal("diff", *files)
    assert report("diff", *files, "--threshold", "0.5")["metrics"]["agreement"] == share
    assert "only at --threshold 0.5" in refusal("diff", *files, "--threshold", "0.7")


def test_volumes(logits):
    first, second = (side.reshape(5, 3, 6, 4, 8) for side in logits)
    share = (first.argmax(axis=1) == second.argmax(axis=1)).mean()
    assert evalkit.diff(first, second)["agreement"] == share
    truth = SAMPLES / "scans/truth"
    predicted = SAMPLES / "scans/predicted"
    accuracy = report("segment", truth, predicted)["metrics"]["pixel_accuracy"]
    assert report("diff", truth, predicted)["metrics"]["agreement"] == accuracy


def test_sides_that_do_not_fit_are_refused(logits):
    labels = logits[0].argmax(axis=1)
    message = refusal("diff", save("a", labels), save("b", labels[:4]))
    assert "4.png" in message
    assert "truth" not in message
    for reference, other, problem in (
        (logits[0], logits[1][:4], "holds 5 images"),
        (logits[0], logits[1][:, :2], "scores for 3 classes"),
        (logits[0], logits[1][..., ::2], "--resize"),
        (logits[0][0], logits[1][0], "any axis could be the classes"),
        (expit(logits[0]), expit(logits[1]), "overlap"),
    ):
        with pytest.raises(evalkit.InputError, match=problem):
            evalkit.diff(reference, other)


def test_other_class_numbers(logits):
    swapped = logits[0][:, [2, 0, 1]]
    assert evalkit.diff(logits[0], swapped, names="a,b,c", pred_names="c,a,b")["agreement"] == 1
    with pytest.raises(evalkit.InputError, match="same class on both sides"):
        evalkit.diff(logits[0], swapped)


def test_the_names_that_predict_recorded_join_the_classes(logits):
    labels = logits[0].argmax(axis=1)
    made_by = {"model": "model.py", "preprocessing": "none", "device": "cpu"}
    sides = {
        "a": (labels, ["sky", "road", "car"]),
        "reordered": (2 - labels, ["car", "road", "sky"]),
        "retrained": (labels, ["sky", "road", "bus"]),
    }
    for folder, (maps, names) in sides.items():
        record = {"provenance": made_by, "names": dict(enumerate(names))}
        write_json(f"{save(folder, maps)}/{RECORD_FILE}", record)
    assert report("diff", "a", "reordered")["metrics"]["agreement"] == 1
    assert report("diff", "a", "retrained")["metrics"]["agreement"] == (labels != 2).mean()


def test_pictures_beside_a_classifiers_scores_are_not_maps(logits):
    saved = {"inputs": logits[0], "logits": logits[0][:, :, 0, 0]}
    assert evalkit.diff(saved, dict(saved)).to_dict()["counts"] == {"examples": 5, "classes": 3}


def test_a_list_of_matrices_is_asked_about_if_it_could_be_maps_or_batches():
    original, exported = np.random.default_rng(0).normal(size=(2, 3, 24, 32))
    sides = list(original), list(exported)
    with pytest.raises(evalkit.InputError, match="batches"):
        evalkit.diff(*sides)
    as_maps = evalkit.diff(*sides, label_maps=True).metrics["agreement"]
    assert as_maps == ((original > 0) == (exported > 0)).mean()
    as_batches = evalkit.diff(*sides, classifiers=True).metrics["agreement"]
    assert as_batches == (original.argmax(axis=2) == exported.argmax(axis=2)).mean()

    probabilities = [list(softmax(side, axis=2)) for side in (original, exported)]
    assert evalkit.diff(*probabilities).metrics["agreement"] == as_batches
    with_short_batch = [[*side, side[0][:5]] for side in sides]
    assert evalkit.diff(*with_short_batch).to_dict()["counts"]["examples"] == 77
