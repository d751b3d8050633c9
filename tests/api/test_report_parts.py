"""A report's values by name, and its typed parts."""

import re

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

import evalkit
from commands import SAMPLES

RNG = np.random.default_rng(0)
TRUE = RNG.integers(3, size=200)
PREDICTED = np.where(RNG.random(200) < 0.7, TRUE, RNG.integers(3, size=200))
NIGHT = np.arange(200) < 80


def classified(**keywords):
    return evalkit.classify(preds=PREDICTED, truth=TRUE, names=["ok", "dent", "crack"], **keywords)


def test_values_by_name():
    report = classified(slices={"light": np.where(NIGHT, "night", "day")})
    assert report["accuracy"] == metrics.accuracy_score(TRUE, PREDICTED)
    assert report["recall/crack"] == metrics.recall_score(TRUE, PREDICTED, average=None)[2]
    assert report["accuracy/light=night"] == metrics.accuracy_score(TRUE[NIGHT], PREDICTED[NIGHT])
    assert ("accuracy" in report, "map" in report) == (True, False)
    assert {name: report[name] for name in report.flat()} == report.flat()


def test_an_undefined_value_is_none():
    assert evalkit.classify(np.eye(3)[[0, 1]], [0, 1])["auroc/2"] is None


@pytest.mark.parametrize(
    ("name", "hint"), [("acuracy", "'accuracy'"), ("recall/crak", "'recall/crack'"), (0, "Choose")]
)
def test_an_unknown_name_is_explained(name, hint):
    with pytest.raises(KeyError, match=f"no metric {name!r}.*{hint}"):
        classified()[name]


def test_a_report_is_not_a_sequence():
    with pytest.raises(TypeError, match="not iterable"):
        list(classified())


def test_gates():
    report = classified(gates=["accuracy > 0.5", "recall[*] > 0.99"], warn="mcc > 0.99")
    assert [(gate.level, gate.status) for gate in report.gates] == [
        ("fail", "pass"),
        ("fail", "fail"),
        ("warn", "fail"),
    ]
    checks = {check.subject: check.value for check in report.gates[1].checks}
    assert checks["recall[crack]"] == metrics.recall_score(TRUE, PREDICTED, average=None)[2]
    assert classified().gates == []


def test_intervals_and_slices():
    slices = {"light": np.where(NIGHT, "night", "day")}
    report = classified(intervals=True, resamples=100, slices=slices)
    night, hits = report.slices["light=night"], TRUE == PREDICTED
    assert (night.column, night.value, night.support) == ("light", "night", 80)
    assert night.metrics["accuracy"] == hits[NIGHT].mean()
    for interval, own in (
        (report.intervals["accuracy"], hits),
        (report.intervals["recall/crack"], hits[TRUE == 2]),
        (night.intervals["accuracy"], hits[NIGHT]),
    ):
        due = binomtest(int(own.sum()), len(own)).proportion_ci()
        assert (interval.lower, interval.upper) == pytest.approx(due)
    assert (classified().intervals, classified().slices) == ({}, {})


def test_the_confusion_matrix():
    report = classified()
    report.confusion.counts[:] = 0  # a copy
    assert report.confusion.labels == ["ok", "dent", "crack"]
    assert (report.confusion.counts == metrics.confusion_matrix(TRUE, PREDICTED)).all()
    boxes = evalkit.detect(SAMPLES / "coco.json", SAMPLES / "dets.json")
    assert boxes.confusion.labels[-1] == "background"
    assert boxes.confusion.counts.sum(1)[:-1].tolist() == [row["support"] for row in boxes.classes]
    assert evalkit.classify(np.eye(2), np.ones((2, 2)), multilabel=True).confusion is None


def test_safe_keys_keep_every_value_apart():
    names = ["C++", "c#", "traffic light/red"]
    light = {"time of day": np.where(NIGHT, "<6", "day")}
    report = evalkit.classify(preds=PREDICTED, truth=TRUE, names=names, slices=light)
    safe = report.flat(safe_keys=True)
    assert sorted(safe.values()) == sorted(report.flat().values())
    assert safe["recall_by_class/traffic_light_red"] == report["recall/traffic light/red"]
    assert safe["accuracy_on_time_of_day/day"] == report["accuracy/time of day=day"]
    assert all(re.fullmatch(r"\w+(/\w+)?", key) for key in safe)
    assert len({key.lower() for key in safe}) == len(safe)
