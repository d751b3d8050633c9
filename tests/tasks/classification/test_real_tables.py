"""Tables and labels as spreadsheets, data frames and inference scripts write them."""

import codecs
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from scipy.special import softmax
from sklearn import metrics as sk

from commands import (
    advice,
    as_written,
    refusal,
    report,
    suspects,
    warnings,
    write_csv,
    write_json,
    write_text,
)
from evalkit.io.tables import workbook

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(0)
NAMES = np.array(["cat", "dog", "émeu"])
TRUE = RNG.integers(0, 3, 60)
LOGITS = RNG.normal(size=(60, 3)) + 2 * np.eye(3)[TRUE]
GUESS, PROBS = LOGITS.argmax(1), softmax(LOGITS, 1)
ACCURACY = sk.accuracy_score(TRUE, GUESS)
FILES = [f"img{n}.jpg" for n in range(60)]
BINARY = (TRUE > 0) * 1
SCORE = (1 - PROBS[:, 0]).round(3)


def table(name="val.csv", **columns):
    return write_csv(name, list(columns), zip(*columns.values(), strict=True))


def accuracy(*args):
    return report("classify", *args)["metrics"]["accuracy"]


@pytest.mark.parametrize("decision", ["predicted_kind", "model_pred", "y_hat"])
def test_features_beside_a_decision(decision):
    features = {"age": RNG.integers(20, 60, 60), "spend": RNG.random(60), "visits": RNG.random(60)}
    assert accuracy(table(**features, label=TRUE, **{decision: GUESS}), "--strict") == ACCURACY


@pytest.mark.parametrize("labels", [TRUE, NAMES[TRUE]])
def test_features_are_not_scores(labels):
    guess = GUESS if labels is TRUE else NAMES[GUESS]
    file = table(a=RNG.random(60) * 9, b=RNG.random(60), c=RNG.random(60), label=labels, out=guess)
    assert "--pred-key" in refusal("classify", file)
    assert accuracy(file, "--pred-key", "out") == ACCURACY


@pytest.mark.parametrize("pattern", ["{}_proba", "prob_{}", "score_{}"])
def test_several_models_are_not_classes(pattern):
    ours, theirs = pattern.format("svm"), pattern.format("tree")
    file = table(y_true=BINARY, **{ours: SCORE, theirs: SCORE**2})
    assert "several models" in refusal("classify", file)
    assert accuracy(file, "--pred-key", ours) == sk.accuracy_score(BINARY, SCORE >= 0.5)


@pytest.mark.parametrize("pattern", ["{}", "{}_prob", "prob_{}"])
def test_scores_beside_features(pattern):
    scores = {pattern.format(name): PROBS[:, n] for n, name in enumerate(NAMES)}
    assert accuracy(table(age=RNG.integers(20, 60, 60), **scores, label=NAMES[TRUE])) == ACCURACY


def test_logits_under_class_names_with_numbered_labels():
    assert accuracy(table(label=TRUE, **dict(zip(NAMES, LOGITS.T, strict=True)))) == ACCURACY


def test_timm():
    labels = table("labels.csv", filename=FILES, label=TRUE)
    assert accuracy(table(filename=FILES, index=GUESS, logit=LOGITS.max(1)), labels) == ACCURACY
    ranked = {f"prob_{n}": column for n, column in enumerate(-np.sort(-PROBS).T)}
    assert "--include-index" in refusal("classify", table(filename=FILES, **ranked), labels)
    labels = table("labels.csv", filename=FILES, label=BINARY)
    for top in ({"prob": np.maximum(SCORE, 1 - SCORE)}, {"logit": LOGITS.max(1)}):
        assert "top_confidence" in suspects(
            as_written("classify", table(filename=FILES, **top), labels)
        )
    assert not suspects(report("classify", table(filename=FILES, prob=SCORE), labels))


@pytest.mark.parametrize(
    "extra",
    [
        "id,label,prediction",
        "\ufeffID,Label,Prediction",
        "Total,5,3",
        "Gesamtergebnis,60,60",
        "Accuracy,,0.85",
        "Σύνολο,{},{}",
        ",{},{}",
    ],
)
def test_rows_that_are_no_examples(extra):
    text = Path(table(id=range(60), label=TRUE, prediction=GUESS)).read_text()
    document = report(
        "classify", write_text("val.csv", text + extra.format(TRUE.sum(), GUESS.sum()))
    )
    assert (document["metrics"]["accuracy"], document["counts"]["examples"]) == (ACCURACY, 60)
    assert "line 62" in warnings(document)["rows_left_out"]


def test_a_class_called_total_is_kept():
    file = write_text("val.csv", "label,date,total\ndate,2,1\ndate,3,1\ntotal,1,2\ntotal,3,2")
    assert accuracy(file) == 0.75


def test_a_foreign_header():
    labels = table("labels.csv", Bild=FILES, Klasse=NAMES[TRUE])
    assert accuracy(table(Datei=FILES, Vorhersage=NAMES[GUESS]), labels, "--strict") == ACCURACY
    lists = table("a.csv", Vorhersage=NAMES[GUESS]), table("b.csv", Klasse=NAMES[TRUE])
    assert "possible_header" in suspects(as_written("classify", *lists))
    one = table(Klasse=NAMES[TRUE], Vorhersage=NAMES[GUESS])
    assert accuracy(one, "--label-key", "Klasse", "--pred-key", "Vorhersage") == ACCURACY


def test_spellings_of_a_class():
    spelled = np.array(["Cat", "DOG", "e\u0301meu"])
    document = report("classify", table(label=NAMES[TRUE], prediction=spelled[GUESS]), "--strict")
    assert document["metrics"]["accuracy"] == ACCURACY
    assert [row["name"] for row in document["classes"]] == list(NAMES)
    assert "'cat' and 'Cat'" in warnings(document)["names_merged"]
    assert accuracy(table(label=["a", "A"], prediction=["a", "a"])) == 0.5
    apart = table(label=["Polish", "polish"], prediction=["polish", "polish"])
    assert accuracy(apart, "--names", "Polish,polish") == 0.5


def test_a_misspelled_class_is_suspected():
    file = table(label=NAMES[TRUE], prediction=np.array(["cat", "dogs", "émeu"])[GUESS])
    message = warnings(as_written("classify", file))["names_differ"]
    assert accuracy(file, *advice(message, "--class-map"), "--strict") == ACCURACY


def test_na_as_a_class_or_a_gap():
    regions = np.array(["EU", "NA", "SA"])
    document = report("classify", table(label=regions[TRUE], prediction=regions[GUESS]), "--strict")
    assert document["metrics"]["accuracy"] == ACCURACY
    assert "missing_or_class" in warnings(document)
    gap = table(label=["a", "NA", "b"], prediction=["a", "b", "b"])
    assert "missing value" in refusal("classify", gap)
    assert accuracy(gap, "--names", "a,b,NA") == 2 / 3


@pytest.mark.parametrize(
    "spell",
    [
        "{:.1%}".format,
        lambda s: f"{s:.3f}".replace(".", ","),
        lambda s: f"{s * 100:.1f} %".replace(".", ","),
    ],
)
def test_spellings_of_a_number(spell):
    due = report("classify", table(label=BINARY, score=SCORE))["metrics"]
    assert report("classify", table(label=BINARY, score=map(spell, SCORE)))["metrics"] == due


def test_classes_that_are_percentages():
    grades = np.array(["0%", "10%", "25%"])
    assert accuracy(table(label=grades[TRUE], prediction=grades[GUESS])) == ACCURACY


def test_semicolons_in_a_comma_file():
    assert accuracy(table(label=TRUE, prediction=GUESS, words=["a; b; c; d"] * 60)) == ACCURACY


def test_an_open_quote_is_blamed_on_its_line():
    file = write_text("val.csv", 'label,prediction\ncat,cat\ncat,"dog\ndog,dog\ndog,dog\n')
    assert "line 3: a quote opens here" in refusal("classify", file)


def test_encoding():
    text = Path(table(label=NAMES[TRUE], prediction=NAMES[GUESS])).read_text()
    Path("val.csv").write_bytes(codecs.encode(text, "cp1252"))
    assert accuracy("val.csv", *advice(refusal("classify", "val.csv"), "--encoding")) == ACCURACY
    assert "no encoding" in refusal("classify", "val.csv", "--encoding", "hex")


def saved_workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("val.xlsx")
    return "val.xlsx"


ROWS = [["ID", "Label", "Score"], *zip(FILES, BINARY.tolist(), SCORE.tolist(), strict=True)]


def test_a_workbook():
    file = saved_workbook(
        notes=[["Run of May"]], data=[["Results, run 3"], [], *ROWS, ["Total", 9]]
    )
    due = report("classify", table(label=BINARY, score=SCORE))["metrics"]
    assert report("classify", file, "--strict")["metrics"] == due
    assert "line 62" in refusal("classify", saved_workbook(data=[*ROWS, ["x.jpg", 1, "=A1"]]))
    assert "several of its sheets" in refusal("classify", saved_workbook(a=ROWS, b=ROWS))


def test_limits_of_a_workbook(monkeypatch):
    file = saved_workbook(data=ROWS)
    monkeypatch.setattr(workbook, "MOST_CELLS", 100)
    assert "100 cells, which is the limit" in refusal("classify", file)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding", bytes(70 << 20))
    assert "over the limit" in refusal("classify", file)
    Path("old.xls").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
    assert ".xls" in refusal("classify", "old.xls")


TAGS = np.array(["cloud", "road", "water"])
PRESENT, CHANCES = RNG.random((60, 3)) < 0.5, RNG.random((60, 3))


@pytest.mark.parametrize("separator", ["|", "; ", ",", " "])
def test_joined_tags(separator):
    true, predicted = (
        [separator.join(TAGS[row]) for row in side] for side in (PRESENT, CHANCES > 0.5)
    )
    due = pytest.approx(sk.f1_score(PRESENT, CHANCES > 0.5, average="macro"))
    both = table(id=range(60), labels=true, prediction=predicted)
    assert report("classify", both, "--multilabel")["metrics"]["macro_f1"] == due
    scores = table(
        "scores.csv", id=range(60), **dict(zip(TAGS[::-1], CHANCES.T[::-1], strict=True))
    )
    assert (
        report("classify", scores, "--labels", both, "--multilabel")["metrics"]["macro_f1"] == due
    )
    filled = table(labels=[tags or "road" for tags in true], prediction=["road"] * 60)
    assert "--multilabel" in warnings(as_written("classify", filled))["joined_tags"]


def test_tags_that_are_indices():
    np.save("scores.npy", CHANCES)
    labels = table(
        id=range(60), target=[" ".join(map(str, np.flatnonzero(row))) for row in PRESENT]
    )
    for names in ([], ["--names", ",".join(TAGS)]):
        found = report("classify", "scores.npy", labels, "--multilabel", *names)["metrics"]
        assert found["auroc"] == pytest.approx(sk.roc_auc_score(PRESENT, CHANCES))


@pytest.mark.parametrize("backend", ["numpy", "torch"])
@pytest.mark.parametrize("logits", [False, True])
def test_unknown_entries(backend, logits, core):
    known = np.random.default_rng(1).random((60, 3)) < 0.7
    np.savez(
        "val.npz",
        scores=np.log(CHANCES / (1 - CHANCES)) if logits else CHANCES,
        labels=np.where(known, PRESENT, -1),
    )
    flag = advice(refusal("classify", "val.npz"), "--ignore-index")
    extras = "--errors", "--thresholds", "--calibration", "--intervals", "--resamples", 100
    document = report("classify", "val.npz", *flag, "--backend", backend, *extras)
    for row, rows, true, score in zip(
        document["classes"], known.T, PRESENT.T, CHANCES.T, strict=True
    ):
        true, score = true[rows], score[rows]
        assert row["auroc"] == pytest.approx(sk.roc_auc_score(true, score))
        assert row["average_precision"] == pytest.approx(sk.average_precision_score(true, score))
        assert row["f1"] == pytest.approx(sk.f1_score(true, score >= 0.5))
        assert row["specificity"] == pytest.approx(sk.recall_score(~true, score < 0.5))
    true, score, found = PRESENT[known], CHANCES[known], document["metrics"]
    assert found["hamming_loss"] == pytest.approx(sk.hamming_loss(true, score >= 0.5))
    assert found["log_loss"] == pytest.approx(sk.log_loss(true, score))
    assert found["brier"] == pytest.approx(sk.brier_score_loss(true, score))


def test_tokens():
    labels, logits = (
        np.where(np.arange(60) % 7, TRUE, -100).reshape(6, 10),
        LOGITS.reshape(6, 10, 3),
    )
    kept = labels.ravel() >= 0
    for scores in (logits, logits.swapaxes(1, 2), logits.argmax(2)):
        np.savez("val.npz", predictions=scores, label_ids=labels)
        flag = (
            advice(refusal("classify", "val.npz"), "--ignore-index")
            if scores.ndim == 3
            else ("--ignore-index", -100)
        )
        assert accuracy("val.npz", *flag) == sk.accuracy_score(TRUE[kept], GUESS[kept])


def test_a_folder_for_each_class():
    paths = [f"{NAMES[n]}/{(TRUE[:row] == n).sum()}.jpg" for row, n in enumerate(TRUE)]
    for path in paths:
        write_text(f"val/{path}", "")
    by_path = table(path=[f"/data/val/{path}" for path in paths], prediction=NAMES[GUESS])
    assert accuracy(by_path, "val", "--strict") == ACCURACY
    np.save("logits.npy", LOGITS[np.argsort(paths)])
    assert accuracy("logits.npy", "val", "--strict") == ACCURACY
    write_text("val/stray.jpg", "")
    assert "stray.jpg" in warnings(as_written("classify", by_path, "val"))["unused_files"]


@pytest.mark.parametrize("keys", [("patient", "patient"), ("Nr", "No")])
def test_ids_under_any_name(keys):
    order = RNG.permutation(60)
    labels = table("labels.csv", label=TRUE, **{keys[0]: np.arange(60) + 700})
    assert accuracy(table(prediction=GUESS[order], **{keys[1]: order + 700}), labels) == ACCURACY


def test_sums_without_a_word():
    assert accuracy(table(label=[*TRUE, TRUE.sum()], prediction=[*GUESS, GUESS.sum()])) == ACCURACY


def test_timms_lists_and_json():
    labels, ranks, ranked = (
        table("labels.csv", filename=FILES, label=TRUE),
        np.argsort(-PROBS),
        -np.sort(-PROBS),
    )
    assert accuracy(table(filename=FILES, index=ranks, prob=ranked), labels) == ACCURACY
    assert "--include-index" in refusal("classify", table(filename=FILES, prob=ranked), labels)
    by_file = {name: {"index": int(n), "prob": 0.9} for name, n in zip(FILES, GUESS, strict=True)}
    assert accuracy(write_json("timm.json", by_file), labels) == ACCURACY


@pytest.mark.parametrize("top", [1, 2, 3])
def test_a_hugging_face_pipeline(top):
    rankings = [
        [{"label": NAMES[n], "score": row[n]} for n in np.argsort(-row)[:top]] for row in PROBS
    ]
    found = write_json("found.json", dict(zip(FILES, rankings, strict=True)))
    assert accuracy(found, table(filename=FILES, label=NAMES[TRUE])) == ACCURACY


@pytest.mark.parametrize("heading", ["probability (%)", "confidence"])
def test_percentages_without_a_sign(heading):
    assert accuracy(table(label=BINARY, **{heading: SCORE * 100})) == sk.accuracy_score(
        BINARY, SCORE >= 0.5
    )


def test_features_called_score_or_class():
    marks = {f"{name}_score": RNG.random(60) * 100 for name in ("math", "art", "sport")}
    assert accuracy(table(**marks, label=TRUE, prediction=GUESS), "--strict") == ACCURACY
    assert "--label-key" in refusal(
        "classify", table(Survived=BINARY, Class=TRUE + 1, Predicted=BINARY)
    )
    assert accuracy(table(age=TRUE, churn=BINARY, predicted_churn=BINARY)) == 1
    assert "--models" in refusal("classify", table(label=BINARY, score_1=SCORE, score_2=SCORE**2))


def test_tidymodels():
    scores = {f".pred_{name}": PROBS[:, n] for n, name in enumerate(NAMES)}
    document = report(
        "classify", table(truth=NAMES[TRUE], **{".pred_class": NAMES[GUESS]}, **scores)
    )
    assert document["metrics"]["log_loss"] == pytest.approx(sk.log_loss(TRUE, PROBS))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("|".join, ", ".join),
        ("|".join, " ".join),
        (lambda tags: str(tuple(tags)), lambda tags: str(set(tags))),
    ],
)
def test_tags_spelled_in_two_ways(ours, theirs):
    true, predicted = (
        [spell(TAGS[row].tolist()) for row in side]
        for spell, side in ((ours, PRESENT), (theirs, CHANCES > 0.5))
    )
    found = report("classify", table(id=range(60), labels=true, preds=predicted), "--multilabel")
    assert found["metrics"]["micro_f1"] == pytest.approx(
        sk.f1_score(PRESENT, CHANCES > 0.5, average="micro")
    )


def test_other_layouts_of_several_labels():
    due = pytest.approx(sk.f1_score(PRESENT, CHANCES > 0.5, average="micro"))
    true, predicted = (
        [np.flatnonzero(row).tolist() for row in side] for side in (PRESENT, CHANCES > 0.5)
    )
    assert (
        report("classify", table(labels=true, preds=predicted), "--multilabel")["metrics"][
            "micro_f1"
        ]
        == due
    )
    columns = dict(zip(TAGS, PRESENT.T * 1, strict=True)) | {
        f"{tag}_pred": CHANCES[:, n] for n, tag in enumerate(TAGS)
    }
    assert report("classify", table(**columns))["metrics"]["micro_f1"] == due
    genres = table(labels=["Science Fiction", "Drama"], preds=["Drama", "Drama"])
    assert report("classify", genres, "--multilabel")["counts"]["classes"] == 2


@pytest.mark.parametrize("classes", [NAMES, np.arange(3)])
def test_a_list_of_tokens_in_each_row(classes):
    true, predicted = (np.split(classes[side], [5, 17, 40]) for side in (TRUE, GUESS))
    rows = [
        {"labels": a.tolist(), "predictions": b.tolist()}
        for a, b in zip(true, predicted, strict=True)
    ]
    assert accuracy(write_json("val.json", rows)) == ACCURACY
