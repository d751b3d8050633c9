"""A gate is refused if the input may not mean what the gate takes it to mean."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import evalkit
from commands import SAMPLES, advice, refusal, report, warnings, write_csv, write_json, write_text
from scenes import one_image, save

pytestmark = pytest.mark.usefixtures("folder")
LABELS = np.array([0] * 16 + [1] * 4)
BOX = [10, 10, 40, 40]


def classifier(labels=LABELS):
    """It misses the last example."""
    scores = np.eye(3)[labels] * 0.7 + 0.1
    scores[-1] = 0.1, 0.1, 0.8
    np.savez("run.npz", probs=scores, labels=labels)
    return "classify", "run.npz"


def named_classifier():
    return *classifier(), "--names", "ok,dent,crack"


def named_columns():
    rows = [("ok", 0.8, 0.1, 0.1), ("dent", 0.1, 0.8, 0.1)]
    return "classify", write_csv("val.csv", ["label", "p_ok", "p_dent", "p_crack"], rows)


def named_detector():
    files = save(*one_image([(1, BOX)], [(1, BOX, 0.9)], names=("dent", "crack")))
    return "detect", *files, "--classes", "dent,crack"


def named_in_yaml():
    write_text("labels/val/a.txt", "0 0.5 0.5 0.2 0.2")
    write_text("out/a.txt", "0 0.5 0.5 0.2 0.2 0.9")
    Path("images/val").mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (64, 64)).save("images/val/a.png")
    return "detect", write_text("data.yaml", "val: images/val\nnames: [dent, crack]"), "out"


def named_maps():
    for name in ("truth.npy", "pred.npy"):
        np.save(name, np.eye(4, dtype=int)[None])
    return "segment", "truth.npy", "pred.npy", "--names", "ok,dent,crack"


@pytest.mark.parametrize(
    "make", [named_classifier, named_columns, named_detector, named_in_yaml, named_maps]
)
def test_every_class_includes_those_that_the_user_named(make):
    gate = "--gate", "recall[*] >= 0.5"
    message = refusal(*make(), *gate)
    assert "no ground truth for crack" in message
    assert "--allow classes_without_truth" in message
    saved = write_json("saved.json", report(*make(), "--warn", gate[1]))
    assert "no ground truth for crack" in refusal("report", saved, *gate)
    report(*make(), *gate, "--allow", "classes_without_truth")


def test_the_truth_given_as_the_predictions(folder):
    np.save("labels.npy", LABELS)
    (folder / "link.npy").symlink_to("labels.npy")
    assert "given twice" in refusal("classify", "link.npy", "labels.npy", "--gate", "f1 > 0.9")
    assert "same_file" in warnings(report("classify", "labels.npy", "labels.npy"))
    maps = SAMPLES / "maps" / "truth"
    assert "given twice" in refusal("segment", maps, f"{maps}/", "--gate", "miou > 0.9")
    with pytest.raises(evalkit.InputError, match="given twice"):
        evalkit.classify(preds=LABELS, truth=LABELS, gates="accuracy > 0.9")


def decisions(negative, positive):
    """One of four positives is found, and no negative is taken for one."""
    rows = [(negative, negative)] * 16 + [(positive, negative)] * 3 + [(positive, positive)]
    return "classify", write_csv("val.csv", ["label", "prediction"], rows)


@pytest.mark.parametrize(
    "names", [("no", "yes"), ("no", "Yes"), ("False", "True"), ("negative", "POSITIVE"), (0, 1)]
)
def test_names_that_settle_the_positive_class(names):
    assert report(*decisions(*names))["metrics"]["recall"] == 0.25


def test_the_alphabet_does_not_choose_the_positive_class():
    run = decisions("ok", "defect")
    document = report(*run, "--gate", "recall[ok] > 0.9")
    assert [document["metrics"][name] for name in ("recall", "f1", "accuracy")] == [
        None,
        None,
        0.85,
    ]
    assert "positive_class_unknown" in warnings(document)
    option = advice(refusal(*run, "--gate", "recall > 0.9"), "--positive")
    assert report(*run, *option)["metrics"]["recall"] == 0.25
    assert report(*run, "--names", "ok,defect")["metrics"]["recall"] == 0.25


def test_nor_do_the_order_of_columns_or_of_folders():
    rows = [("ok", 0.2, 0.8), ("defect", 0.4, 0.6)]
    table = write_csv("val.csv", ["label", "prob_defect", "prob_ok"], rows)
    assert report("classify", table)["metrics"]["recall"] is None
    assert "--positive" in refusal("classify", table, "--threshold", 0.3)
    for name in ("defect", "ok"):
        Image.new("L", (1, 1)).save(write_text(f"val/{name}/a.png", ""))
    np.save("scores.npy", [0.6, 0.8])
    assert report("classify", "scores.npy", "val")["metrics"]["recall"] is None
    assert report("classify", "scores.npy", "val", "--positive", "defect")["metrics"]["recall"] == 0


def test_a_slice_gate_needs_the_rows_of_its_table_to_match():
    rows = [(f"s{n}", n % 2, n % 2 if n < 18 else 1 - n % 2) for n in range(20)]
    run = "classify", write_csv("val.csv", ["id", "label", "pred"], rows), "--slices", "slices.csv"
    gate = "--gate", "accuracy >= 0.9 on light=night"
    keys = [f"s{n}" for n in range(12, 18)]
    write_csv("slices.csv", ["id", "light"], [(key, "night") for key in [*keys, "S-18", "S-19"]])
    assert "S-18" in refusal(*run, *gate)
    report(*run, "--gate", "accuracy >= 0.9")
    write_csv("slices.csv", ["id", "light"], [(key, "night") for key in keys])
    report(*run, *gate)


def table_with(column, values):
    rows = [(n % 2, n % 2, values[n % len(values)]) for n in range(120)]
    return "classify", write_csv("val.csv", ["label", "pred", column], rows)


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("patient", [1, 2, 3]),
        ("Video ID", ["a", "b", "c"]),
        ("farmId", [7, 8, 9]),
        ("Tier", [f"cow-{n}" for n in range(5)]),
        ("who", [a + b for a in "abcde" for b in "vwxyz"]),
    ],
)
def test_an_interval_gate_asks_about_a_column_of_related_samples(column, values):
    run = *table_with(column, values), "--gate", "accuracy.lower >= 0.9"
    assert "related_samples" in warnings(report(*run, "--allow", "related_samples"))
    option = advice(refusal(*run).replace(", or", " or"), "--groups")
    assert report(*run, *option, status=1)["settings"]["groups"] == column
    assert "related_samples" not in warnings(report(*run, "--groups", "none"))


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("light", ["day", "night"]),
        ("camera", ["cam1", "cam2"]),
        ("age", list(range(20, 60))),
        ("patient", list(range(120))),
        ("run_id", [1, 2]),
    ],
)
def test_conditions_and_features_are_no_groups(column, values):
    report(*table_with(column, values), "--gate", "accuracy.lower >= 0.9")


def test_related_samples_in_arrays_and_in_slices():
    gate = "--gate", "accuracy.lower >= 0.5"
    np.savez("run.npz", preds=LABELS, labels=LABELS, subject=np.arange(20) // 5)
    assert "--groups subject" in refusal("classify", "run.npz", *gate)
    np.savez("run.npz", preds=LABELS, labels=LABELS)
    slices = write_csv("slices.csv", ["row", "video"], [(n, n // 5) for n in range(20)])
    assert "--groups video" in refusal("classify", "run.npz", "--slices", slices, *gate)
