"""`evalkit classify`, through the command: files, their reading, findings and refusals."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn import metrics as sk

from commands import SAMPLES, as_written, refusal, report, spawn, warnings

pytestmark = pytest.mark.usefixtures("folder")
FILES = SAMPLES / "preds.pt", SAMPLES / "labels.pt"
LOGITS, LABELS = (torch.load(path) for path in FILES)
NAMES = ["ok", "scratch", "stain", "crack"]


@pytest.fixture(scope="module")
def clean():
    return report("classify", *FILES)["metrics"]


def saved(predictions, labels):
    np.save("p.npy", predictions)
    np.save("l.npy", labels)
    return "p.npy", "l.npy"


def test_the_real_program_exposes_the_class_that_accuracy_hides():
    result = spawn("classify", *FILES, "--names", SAMPLES / "classes.txt", "--format", "json")
    document = json.loads(result.stdout)
    assert document["metrics"]["accuracy"] == sk.accuracy_score(LABELS, LOGITS.argmax(1)) > 0.95
    assert document["classes"][3]["recall"] < 0.2
    assert "crack is missed in" in result.stderr


CONTAINERS = {
    "gradients": (LOGITS.clone().requires_grad_(), LABELS),
    "batches": (list(LOGITS.split(300)), list(LABELS.split(300))),
    "column and pooled": (LOGITS[:, :, None, None], LABELS[:, None].float()),
    "one-hot": (LOGITS, torch.nn.functional.one_hot(LABELS)),
    "NumPy inside": (LOGITS.numpy().astype(">f8"), LABELS.numpy().astype(np.uint8)),
    "lists": (LOGITS.tolist(), list(LABELS)),
    "dicts": ({"logits": LOGITS, "epoch": 3}, {"anything": LABELS}),
    "one dict": ({"predictions": LOGITS, "label_ids": LABELS},),
    "rows": (list(LOGITS), LABELS),
    "rows on both sides": (list(LOGITS), list(torch.nn.functional.one_hot(LABELS))),
    "a squeezed last batch": ([LOGITS[:-1], LOGITS[-1]], [LABELS[:-1], LABELS[-1]]),
    "two batches as lists": ([[LOGITS[:1000], LABELS[:1000]], [LOGITS[1000:], LABELS[1000:]]],),
    "two sides of two batches": ((LOGITS.split(1000), LABELS.split(1000)),),
    "one pair": ((LOGITS, LABELS),),
    "pairs of batches": (list(zip(LOGITS.split(1000), LABELS.split(1000), strict=True)),),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_what_people_put_in_pt_files(name, clean):
    files = [f"{n}.pt" for n in range(len(CONTAINERS[name]))]
    for held, file in zip(CONTAINERS[name], files, strict=True):
        torch.save(held, file)
    assert report("classify", *files)["metrics"] == clean


def test_npz_entries_are_found_or_asked_for(clean):
    np.savez_compressed("both.npz", logits=LOGITS, labels=LABELS)
    assert report("classify", "both.npz")["metrics"] == clean
    np.savez("odd.npz", a=LOGITS, b=LABELS)
    assert "--pred-key" in refusal("classify", "odd.npz")
    assert report("classify", "odd.npz", "--pred-key", "a", "--label-key", "b")["metrics"] == clean


def test_vectors_that_may_be_rows_or_batches():
    labels = LOGITS[:50] > 0
    torch.save(list(LOGITS[:50]), "p.pt")
    torch.save(list(labels), "l.pt")
    assert "rows_or_batches" in warnings(as_written("classify", "p.pt", "l.pt"))
    assert report("classify", "p.pt", "l.pt", "--multilabel")["counts"]["classes"] == 4


def test_bfloat16():
    torch.save(LOGITS.bfloat16(), "p.pt")
    due = sk.accuracy_score(LABELS, LOGITS.bfloat16().argmax(1))
    assert report("classify", "p.pt", "--labels", FILES[1])["metrics"]["accuracy"] == due


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_reading_runs_no_code():
    torch.save(Trap(), "trap.pt")
    np.save("trap.npy", np.array([Trap()]), allow_pickle=True)
    np.savez("trap.npz", logits=np.array([Trap()]))
    for file in ("trap.pt", "trap.npy", "trap.npz"):
        assert "Save plain" in refusal("classify", file, FILES[1])
    assert not Path("ran").exists()


@pytest.mark.parametrize("suffix", [".pt", ".npy"])
def test_a_file_cut_short(suffix):
    whole = FILES[0] if suffix == ".pt" else Path(saved(LOGITS, LABELS)[0])
    Path("cut").write_bytes(whole.read_bytes()[:2000])
    assert "cut short" in refusal("classify", "cut", FILES[1])


@pytest.mark.parametrize(
    ("predictions", "labels", "flags", "kind", "scores"),
    [
        ([[0.2, 0.8], [0.6, 0.404]], [0, 1], "", "binary", "probabilities"),
        ([[0.2, 0.8], [0.6, 0.5]], [0, 1], "", "binary", "raw"),
        ([0.2, 1.0005], [0, 1], "", "binary", "probabilities"),
        ([0.2, 1.1], [0, 1], "", "binary", "raw"),
        ([0.2, 0.9], [0, 1], "--scores logits", "binary", "logits"),
        ([-2.0, 3.0], [0, 1], "", "binary", "logits"),
        ([True, False], [0, 1], "", "binary", "indices"),
        ([0.0, 2.0], [0, 1], "", "multiclass", "indices"),
        ([0.0, 1.0], [0, 2], "", "multiclass", "indices"),
        ([[0.2, 0.9], [0.6, 0.5]], [[1, 1], [0, 1]], "", "multilabel", "probabilities"),
        ([[0.2, 0.9], [0.6, 0.5]], [[1, 0], [0, 1]], "--multilabel", "multilabel", "probabilities"),
    ],
)
def test_the_kind_of_task_and_of_scores(predictions, labels, flags, kind, scores):
    settings = report("classify", *saved(predictions, labels), *flags.split())["settings"]
    assert (settings["kind"], settings["scores"]) == (kind, scores)


@pytest.mark.parametrize(
    ("predictions", "labels", "codes"),
    [
        ([0] * 20, [0] * 19 + [1], ["hidden_class", "no_better_than_guessing"]),
        ([0, 1, 1, 0], [0, 0, 1, 1], ["no_better_than_guessing"]),
        ([1, 1], [1, 1], ["single_class"]),
        ([0, 1, 2], [0, 1, 2], []),
        ([0, 1, 2] * 4, [1, 2, 3] * 4, ["labels_shifted", "no_better_than_guessing"]),
        ([12, 97, 55], [0, 1, 1], ["stray_predictions", "no_better_than_guessing"]),
        ([[0.9, 0.3], [0.1, 0.6]], [0, 1], ["scores_do_not_sum"]),
        (
            [[0.1, 0.1]] * 10,
            [[0, 0]] * 9 + [[0, 1]],
            ["nearly_one_hot", "hidden_class", "no_better_than_guessing"],
        ),
    ],
)
def test_findings(predictions, labels, codes):
    assert list(warnings(as_written("classify", *saved(predictions, labels)))) == codes


SCORES = [[2.0, 0, 1], [0, 3, 1], [0, 1, 4], [1, 0, 0]]


@pytest.mark.parametrize(
    ("predictions", "labels", "flags", "said"),
    [
        ([[0, 1], [np.nan, 1]], [0, 1], "", "p.npy, row [1]: it holds nan"),
        ([0.5, -np.inf], [0, 1], "", "-inf"),
        (SCORES, [1, 2, 3, 1], "", "1-based"),
        (SCORES, [0, 255, 1, 1], "", "--ignore-index 255"),
        (SCORES, [0, -100, 1, 1], "", "--ignore-index"),
        (SCORES, [0, 1], "", "lengths differ"),
        (SCORES, [0, 1, 2], "", "transposed"),
        ([0, 1], [[0.3, 0.7], [0.9, 0.1]], "", "swapped"),
        ([0, 1], [0.3, 0.7], "", "swapped"),
        ([0.3, 0.7], [0, 2], "", "classes 0 to 1"),
        ([], [], "", "no examples"),
        (["cat"], [0], "", "--names cat"),
        ([1j], [0], "", "not real numbers"),
        (np.zeros((2, 3, 4, 4)), [0, 1], "", "evalkit segment"),
        (SCORES, [0, 1, 2, 0], "--threshold 0.5", "CLASS=VALUE"),
        (SCORES, [0, 1, 2, 0], "--threshold zebra=0.5", "no class 'zebra'"),
        (SCORES, [0, 1, 2, 0], "--names a,b", "2 names"),
        (SCORES, [0, 1, 2, 0], "--names a,b,c,d", "4 names"),
        (SCORES, [0, 1, 2, 0], "--names missing.txt", "no such file"),
        (SCORES, [0, 1, 2, 0], "--multilabel", "multi-label task needs"),
        (SCORES, [0, 1, 2, 0], "--scores probabilities", "not probabilities"),
        (SCORES, [0, 1, 2, 0], "--positive 1", "binary"),
        (SCORES, [1, 1, 1, 1], "--ignore-index 1", "nothing is left"),
        ([0, 1], [0, 1], "--top-k 2", "needs scores"),
        ([0.1, 0.9], [0, 1], "--threshold 50", "from 0 to 1"),
        ([0.1, 0.9], [0, 1], "--beta 0", "positive"),
    ],
)
def test_refusals(predictions, labels, flags, said):
    assert said in refusal("classify", *saved(predictions, labels), *flags.split())


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + "\r\n".join(NAMES) + "\r\n\r\n",
        json.dumps(NAMES),
        json.dumps({name: NAMES.index(name) for name in sorted(NAMES)}),
        json.dumps({"id2label": dict(reversed(list(enumerate(NAMES))))}),
    ],
)
def test_files_of_names(text):
    Path("names").write_text(text)
    assert [
        row["name"] for row in report("classify", *FILES, "--names", "names")["classes"]
    ] == NAMES
