"""Tables as spreadsheets save them: totals, spellings of numbers, encodings and workbooks."""

import codecs
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from sklearn import metrics as sk
from small_classifier import (
    ACCURACY,
    BINARY,
    FILES,
    GUESS,
    NAMES,
    SCORE,
    TRUE,
    accuracy,
    table,
)

from commands import (
    advice,
    refusal,
    report,
    warnings,
    write_text,
)
from evalkit.io.tables import workbook

pytestmark = pytest.mark.usefixtures("folder")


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


def test_sums_without_a_word():
    assert accuracy(table(label=[*TRUE, TRUE.sum()], prediction=[*GUESS, GUESS.sum()])) == ACCURACY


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


@pytest.mark.parametrize("heading", ["probability (%)", "confidence"])
def test_percentages_without_a_sign(heading):
    assert accuracy(table(label=BINARY, **{heading: SCORE * 100})) == sk.accuracy_score(
        BINARY, SCORE >= 0.5
    )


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
