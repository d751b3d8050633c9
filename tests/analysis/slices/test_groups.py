"""--groups and --slice-by. Copies of a sample must count as that one sample."""

import numpy as np
import pytest

import evalkit
from commands import refusal, report, table, write_csv

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(0)
TRUE = RNG.integers(0, 2, 120)
NEW, OLD = (1 / (1 + np.exp(-(gap * (2 * TRUE - 1) + RNG.normal(size=120)))) for gap in (1.0, 1.3))
PATIENT = np.arange(120).repeat(10)


def saved(name, scores, rows=PATIENT):
    columns = [TRUE[rows], scores[rows], rows, rows % 2]
    return write_csv(name, ["label", "score", "patient", "site"], zip(*columns, strict=True))


def widths(document):
    return np.array([i["upper"] - i["lower"] for i in document["intervals"]])


def test_intervals_are_those_of_one_copy_each():
    once, options = saved("once.csv", NEW, np.arange(120)), ("--intervals", "--resamples", 200)
    due, copies = widths(report("classify", once, *options)), saved("copies.csv", NEW)
    assert widths(report("classify", copies, *options, "--groups", "patient")) == pytest.approx(
        due, rel=0.1
    )
    assert (widths(report("classify", copies, *options)) < due / 2).all()


def test_a_paired_test_is_not_fooled_by_copies():
    run = "classify", saved("new.csv", NEW), "--baseline", saved("old.csv", NEW + 0.1 * (OLD - NEW))
    gate = "--gate", "accuracy not worse", "--resamples", 200
    assert "--groups patient" in refusal(*run, *gate)
    report(*run, *gate, "--groups", "none", status=1)
    report(*run, *gate, "--groups", "Patient")


def test_confident_thresholds():
    def row(*options):
        document = report("classify", saved("val.csv", NEW), "--target-recall", 0.8, *options)
        return table(document, "confident_recall")["rows"][0]

    assert row("--groups", "patient")["effective_support"] == pytest.approx(TRUE.sum(), rel=0.05)
    assert row("--groups", "patient")["threshold"] < row()["threshold"]


def test_groups_from_slices_or_from_arrays():
    columns = {"patient": PATIENT, "site": PATIENT % 2}
    sides, options = (
        (NEW[PATIENT], TRUE[PATIENT]),
        {"groups": "patient", "intervals": True, "resamples": 100},
    )
    sliced = evalkit.classify(*sides, slices=columns, **options).to_dict()
    own = evalkit.classify(
        {"probs": sides[0], "labels": sides[1]} | columns, slice_by="site", **options
    ).to_dict()
    assert (sliced["intervals"], sliced["slices"]) == (own["intervals"], own["slices"])
    assert [part["column"] for part in own["slices"]] == ["site", "site"]
    interval = own["slices"][0]["intervals"][0]
    assert interval["lower"] < own["slices"][0]["metrics"]["accuracy"] < interval["upper"]
    assert interval["method"] == "grouped"


def test_refusals():
    file = saved("val.csv", NEW)
    assert "no input is a table with the column ward" in refusal(
        "classify", file, "--groups", "ward"
    )
    gaps = write_csv("gaps.csv", ["label", "pred", "ward"], [[0, 0, "a"], [1, 1, ""], [1, 0, "b"]])
    assert "missing or not unique for 1 example" in refusal("classify", gaps, "--groups", "ward")
    assert "Did you mean 'site'" in refusal("classify", file, "--slices", file, "--slice-by", "sit")
