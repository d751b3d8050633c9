"""Classification from tables, as people save them."""

import gzip
import json
from pathlib import Path

import numpy as np
import pyarrow
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from safetensors.torch import save_file

from commands import as_written, invoke, refusal, report, warnings

pytestmark = pytest.mark.usefixtures("folder")
NAMES = ["ok", "crack", "ñandú"]
RNG = np.random.default_rng(0)
LABELS = RNG.integers(0, 3, 40)
SCORES = (RNG.normal(size=(40, 3)) + 2 * np.eye(3)[LABELS]).round(3)
IDS = [f"img_{n}.jpg" for n in range(40)]
TRUE, GUESSED = ([NAMES[n] for n in side] for side in (LABELS, SCORES.argmax(axis=1)))
BY_CLASS = dict(zip(NAMES, SCORES.T.tolist(), strict=True))
SHUFFLED = RNG.permutation(40)


def table(columns, order=range(40), delimiter=",", header=True):
    rows = [[column[n] for column in columns.values()] for n in order]
    return "".join(delimiter.join(map(str, row)) + "\n" for row in [list(columns)] * header + rows)


def written(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def due(predictions=SCORES, labels=LABELS):
    np.savez("clean.npz", preds=predictions, labels=labels)
    return pytest.approx(report("classify", "clean.npz")["metrics"], abs=1e-12)


TRUTH = table({"file": IDS, "camera": ["a"] * 40, "label": TRUE})
PREDICTED = table({"file": IDS, **BY_CLASS}, SHUFFLED)
AS_SAVED = {
    "plain": lambda text: text,
    "byte-order mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 with tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "semicolons and decimal commas": lambda text: (
        text.replace(",", ";").replace(".", ",").replace(",jpg", ".jpg")
    ),
    "title and blank rows": lambda text: "Results, March\n,,\n" + text.replace("\n", "\n\n"),
    "stray spaces": lambda text: text.replace(",", " , "),
    "header case": lambda text: text.replace("file", "File").replace("label", "LABEL"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("how", AS_SAVED)
def test_rows_join_by_id_however_the_files_were_saved(how):
    document = report(
        "classify", written("p", AS_SAVED[how](PREDICTED)), written("l", AS_SAVED[how](TRUTH))
    )
    assert document["metrics"] == due()
    assert [row["name"] for row in document["classes"]] == NAMES


RECORDS = [
    {"id": i, "scores": s, "label": n}
    for i, s, n in zip(IDS, SCORES.tolist(), LABELS.tolist(), strict=True)
]
SCORED = {
    "one CSV": [
        table(
            {"": range(40), "y_true": TRUE, "y_pred": GUESSED}
            | {f"prob_{k}": v for k, v in BY_CLASS.items()}
        )
    ],
    "numbered columns out of order": [
        table({f"logit_{n}": SCORES[:, n] for n in (2, 0, 1)}),
        table({"y": LABELS}),
    ],
    "no headers": [table(BY_CLASS, delimiter=" ", header=False), table({"": LABELS}, header=False)],
    "pandas' defaults": [
        table({"": range(40)} | dict(enumerate(SCORES.T)), SHUFFLED),
        table({"": range(40), 0: LABELS}),
    ],
    "JSON lists": [json.dumps(SCORES.tolist()), json.dumps(LABELS.tolist())],
    "JSON columns": [
        json.dumps({"logits": SCORES.tolist(), "labels": LABELS.tolist(), "epoch": 3})
    ],
    "JSON Lines": ["\n".join(map(json.dumps, RECORDS))],
    "JSON by id": [PREDICTED, json.dumps(dict(zip(IDS, TRUE, strict=True)))],
    "ids without folder and suffix": [
        PREDICTED.replace("img_", "val/img_"),
        TRUTH.replace(".jpg", ""),
    ],
}


@pytest.mark.parametrize("form", SCORED)
def test_tables_of_scores(form):
    files = [written(str(n), text) for n, text in enumerate(SCORED[form])]
    assert report("classify", *files, "--strict")["metrics"] == due()


DECIDED = {
    "names": [table({"": GUESSED}, header=False), table({"": TRUE}, header=False)],
    "a confidence beside them": [
        table({"truth": TRUE, "prediction": GUESSED, "confidence": [0.9] * 40})
    ],
    "timm": [
        table(
            {"filename": IDS, "index": SCORES.argmax(axis=1), "label": GUESSED, "prob": [0.9] * 40}
        ),
        TRUTH,
    ],
    "timm's top-k": [
        table(
            {
                "filename": IDS,
                "label_0": GUESSED,
                "label_1": TRUE,
                "prob_0": [0.6] * 40,
                "prob_1": [0.4] * 40,
            }
        ),
        TRUTH,
    ],
}


@pytest.mark.parametrize("form", DECIDED)
def test_tables_of_decisions(form):
    files = [written(str(n), text) for n, text in enumerate(DECIDED[form])]
    assert report("classify", *files)["metrics"] == due(SCORES.argmax(axis=1))


@pytest.mark.parametrize(
    ("predictions", "labels", "accuracy"),
    [
        ("id,category,class_0,class_1/1,0,0.1,0.9/2,1,0.9,0.1", "id,category/1,0/2,1", 0),
        ("index,label,prediction/0,cat,dog/1,dog,dog", "label/cat/dog", 0.5),
        ("index,label,prediction/0,1,1/1,1,1/2,0,0", None, 1),
        ("dog/dog/gold/cat/dog", "cat/cat/gold/cat/dog", 0.6),
        ("ImageId,Label/3,0/2,0/1,1", "ImageId,Label/1,1/2,0/3,0", 1),
        ("label,predicted_name,confidence/0,0,0.9/1,1,0.8/1,1,0.7", None, 1),
        ("grade 1/grade 2/grade 2", "grade 2/grade 2/grade 2", 2 / 3),
        ("score/0,9/0,2", "1/1", 0.5),
        ("y_true,prob_0/0,0.9/1,0.1", None, 1),
        ("True Label,Predicted Label/a,a/b,a", None, 0.5),
        ("label,prob_a,prob_b,pred_idx/a,0.9,0.1,0/b,0.2,0.8,1", None, 1),
        ("id,invoice,image/1,0.9,0.1/2,0.2,0.8", "id,label/2,image/1,invoice", 1),
        ('label,probs/0,"[0.9, 0.1]"/1,[0.2 0.8]', None, 1),
        ('{"label":["a"],"pred":["a"]}/{"label":["a","c"],"pred":["b"]}', None, 0.5),
        ('{"label":{"0":0,"1":1},"pred":{"1":0,"0":0}}', None, 0.5),
    ],
)
def test_columns_that_could_be_taken_for_others(predictions, labels, accuracy):
    files = [
        written(str(n), text.replace("/", "\n"))
        for n, text in enumerate((predictions, labels))
        if text
    ]
    assert report("classify", *files)["metrics"]["accuracy"] == accuracy


def test_the_chosen_columns_are_shown():
    file = written("a", "fold,y_true,y_pred\n0,0,0\n0,1,1")
    assert "Predictions from y_pred; labels from y_true" in invoke("classify", file).stdout


def test_parquet_and_safetensors():
    parquet.write_table(pyarrow.Table.from_pylist(RECORDS), "a")
    save_file({"logits": torch.tensor(SCORES), "labels": torch.tensor(LABELS)}, "b")
    assert report("classify", "a")["metrics"] == report("classify", "b")["metrics"] == due()


def test_multilabel_columns_match_by_name():
    truth = {"id": IDS, "age": range(40)} | {
        name: (n <= LABELS) * 1 for n, name in reversed(list(enumerate(NAMES)))
    }
    document = report("classify", written("p", PREDICTED), written("l", table(truth)))
    assert document["metrics"] == due(SCORES, LABELS[:, None] >= np.arange(3))


def test_one_score_with_named_labels_needs_its_class():
    crack = LABELS == 1
    file = written("a", table({"label": np.where(crack, "crack", "ok"), "score": SCORES[:, 1]}))
    assert "--names crack,ok" in refusal("classify", file)
    assert report("classify", file, "--positive", "crack")["metrics"] == due(SCORES[:, 1], crack)


@pytest.mark.parametrize(
    ("predictions", "labels", "said"),
    [
        (PREDICTED.replace("img_7.", "other."), TRUTH, "without a prediction (img_7.jpg)"),
        (PREDICTED.replace("img_7.", "img_8."), TRUTH, "repeated (img_8.jpg)"),
        (PREDICTED, TRUTH.replace("ñandú", "emu"), "emu are not among"),
        (PREDICTED, TRUTH.replace("img_3.jpg,a,", "img_3.jpg,a,,"), "line 5"),
        ("a,b\n0.5,0.5\n0.5,\n0.1,0.9\n", "0\n1\n1\n", "p, line 3"),
        (table(BY_CLASS, header=False), TRUTH, "--names"),
        (table({"file": IDS, "label": LABELS, "score": SCORES[:, 0]}), TRUTH, "--pred-key"),
        (table({"file": IDS, "label": TRUE, "target": TRUE}), None, "--label-key"),
        (table({"file": IDS, "class": LABELS, "p": SCORES[:, 0]}), TRUTH, "--pred-key"),
        (table({"label": LABELS, "fold": LABELS}), None, "--pred-key"),
    ],
    ids=range(10),
)
def test_refusals(predictions, labels, said):
    assert said in refusal(
        "classify", written("p", predictions), *([written("l", labels)] if labels else [])
    )


@pytest.mark.parametrize(
    ("code", "change"),
    [
        ("classes_permuted", lambda scores, labels: (scores[:, [1, 0, 3, 2, 4]], labels)),
        ("labels_shifted", lambda scores, labels: (scores[labels < 4], labels[labels < 4] + 1)),
        (
            "transposed",
            lambda scores, labels: (
                np.eye(9)[(np.arange(9) + 1) % 9].T * 5,
                (np.arange(9) + 1) % 9,
            ),
        ),
        (None, lambda scores, labels: (scores[::-1], labels)),
    ],
)
def test_diagnosis(code, change):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 5, 300)
    preds, labels = change(rng.normal(size=(300, 5)) + 4 * np.eye(5)[labels], labels)
    np.savez("a.npz", preds=preds, labels=labels)
    assert set(warnings(as_written("classify", "a.npz"))) - {"no_better_than_guessing"} == {
        code
    } - {None}


CELLS = [
    "label",
    "pred",
    "id",
    "prob_0",
    "0",
    "1",
    "0.5",
    "0,5",
    "cat",
    "",
    '"',
    "nan",
    "1e999",
    "[",
    "{",
]


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=5),
    st.sampled_from(",; \t"),
    st.booleans(),
)
def test_any_table_is_scored_or_refused(rows, delimiter, twice):
    file = written("a", "\n".join(map(delimiter.join, rows)))
    result = invoke("classify", *[file] * (1 + twice), "--format", "json")
    assert result.exit_code in (0, 2), result.stderr


def test_a_class_called_y_is_not_the_label_column():
    Path("p.csv").write_text("x,y,z\n.8,.1,.1\n.1,.8,.1\n.1,.8,.1\n")
    Path("l.csv").write_text("x,y,z\n1,0,0\n0,1,0\n0,0,1\n")
    rows = report("classify", "p.csv", "l.csv")["classes"]
    assert {row["name"]: row["recall"] for row in rows} == {"x": 1, "y": 1, "z": 0}
