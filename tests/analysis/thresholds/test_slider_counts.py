"""The counts behind the page's slider are those of a run with the option that it shows."""

import shlex

import numpy as np
import pytest

from commands import SAMPLES, as_written, report, table
from scenes import random_scenes, save

pytestmark = pytest.mark.usefixtures("folder")
NAMES = "--names", "it's 10,b {},c=d"


def assert_options_give_their_counts(*arguments, counts_of=None):
    sweep = report(*arguments, "--errors")["sweep"]
    thresholds = sweep["thresholds"]
    assert sweep["classes"]
    for own in sweep["classes"]:
        for n in (0, len(thresholds) // 3, len(thresholds) // 2, -1):
            option = shlex.split(str(thresholds[n]).join(own["option"].rsplit("{}", 1)))
            document = report(*arguments, *option)
            rows = [row for row in document["classes"] if own["class_id"] in (None, row["id"])]
            found = (
                counts_of(document, own)
                if counts_of
                else [sum(r[k] for r in rows) for k in ("tp", "fp")]
            )
            assert found == [own["tp"][n], own["fp"][n]], option


@pytest.mark.parametrize(
    ("shape", "flags"),
    [
        ((40,), ()),
        ((40,), ("--positive", 0)),
        ((40,), ("--scores", "raw")),
        ((40,), ("--scores", "raw", "--positive", 0)),
        ((40, 2), ()),
        ((40, 3), NAMES),
        ((40, 3), ("--ignore-index", 1)),
        ((40, 3), ("--multilabel", "--ignore-index", -1)),
    ],
)
@pytest.mark.parametrize("as_probabilities", [False, True])
def test_classifiers(shape, flags, as_probabilities):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=shape) * 3
    if as_probabilities:  # many of them lie exactly on a threshold
        scores = rng.dirichlet([1] * 3 if shape[1:] == (3,) else [1, 1], 40).round(2)
        scores = scores[:, 1] if len(shape) == 1 else scores
        scores = scores / scores.sum(axis=1, keepdims=True) if len(shape) == 2 else scores
    classes = 2 if len(shape) == 1 else shape[1]
    labels = rng.integers(-1, 2, shape) if "--multilabel" in flags else rng.integers(0, classes, 40)
    np.savez("both", scores=scores.astype(np.float32), labels=labels)
    assert_options_give_their_counts("classify", "both.npz", *flags)


@pytest.mark.parametrize(("factor", "flags"), [(1, ()), (1, ("--class-agnostic",)), (37, ())])
def test_detectors(factor, flags):
    truth, detections = random_scenes(4, images=9)
    files = save(truth, [row | {"score": row["score"] * factor} for row in detections])
    assert_options_give_their_counts("detect", *files, *flags)


def test_anomaly_maps():
    def caught_and_rejected(document, own):
        missed = table(document, "missed_defects")["rows"]
        kinds = {row["id"]: row["name"] for row in document["classes"]}
        missed = [
            row
            for row in missed
            if own["class_id"] is None or row["kind"] == kinds[own["class_id"]]
        ]
        return [own["support"] - len(missed), len(table(document, "false_alarms")["rows"])]

    arguments = "anomaly", SAMPLES / "plates", SAMPLES / "plates" / "maps", "--resize", "--errors"
    assert_options_give_their_counts(*arguments, counts_of=caught_and_rejected)


def recalls(counts):
    return np.array(counts["tp"]) / counts["support"]


@pytest.mark.parametrize("classes", [2, 10])
def test_the_steps_reach_every_recall_of_an_overconfident_model(classes):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, classes, 4000)
    logits = rng.normal(size=(4000, classes)) * 3
    logits[np.arange(4000), labels] += 18
    np.savez("both", logits=logits, labels=labels)
    for counts in report("classify", "both.npz", "--errors")["sweep"]["classes"]:
        assert recalls(counts)[0] == 1
        assert np.abs(np.diff(recalls(counts))).max() < (0.01 if classes == 2 else 0.05)


def test_an_outlying_score_takes_few_steps():
    rng = np.random.default_rng(0)
    labels = np.arange(120) % 2
    scores = 10 + labels + rng.normal(size=120)
    scores[1] = 1e9
    np.savez("both", scores=scores, labels=labels)
    sweep = report("classify", "both.npz", "--scores", "raw", "--errors")["sweep"]
    (counts,) = sweep["classes"]
    assert set(counts["tp"]) == set(range(61))
    assert sum(threshold > 20 for threshold in sweep["thresholds"]) == 2
    assert max(len(repr(threshold)) for threshold in sweep["thresholds"][:-2]) <= 8


@pytest.mark.parametrize("task", ["classify", "detect"])
def test_a_class_keeps_the_threshold_that_was_applied_to_it(task):
    arguments = {
        "classify": (SAMPLES / "preds.pt", SAMPLES / "labels.pt", "--threshold", "3=0.1234"),
        "detect": (SAMPLES / "coco.json", SAMPLES / "dets.json", "--conf", "3=0.1234"),
    }
    document = report(task, *arguments[task], "--errors")
    applied = {row["class_id"]: row["applied"] for row in document["sweep"]["classes"]}
    row = next(row for row in document["classes"] if row["id"] == 3)
    assert applied.pop(3) == {"threshold": 0.1234, "tp": row["tp"], "fp": row["fp"]}
    assert not any(applied.values())


def test_every_class_keeps_some_of_its_mistakes():
    labels = np.repeat(np.arange(40), 60)
    np.savez("both", preds=(labels + 1) % 40, labels=labels)
    document = as_written("classify", "both.npz", "--errors")
    assert len({row["truth"] for row in table(document, "confident_mistakes")["rows"][:40]}) == 40
    own = [row for row in table(document, "mistakes_by_class")["rows"] if row["class_id"] == 39]
    assert {(row["truth"], row["predicted"]) for row in own} == {("39", "0"), ("38", "39")}
