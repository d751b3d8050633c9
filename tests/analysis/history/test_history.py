"""`evalkit history` and `evalkit.history`."""

import json
from pathlib import Path

import numpy as np
import pytest

import evalkit
from commands import ROOT, SAMPLES, invoke, refusal, report

pytestmark = pytest.mark.usefixtures("folder")


def run(missed, size=1000, names=("ok", "crack"), **keywords):
    """A report in which this many cracks are missed. Half of the examples are cracks."""
    truth = np.repeat([0, 1], size // 2)
    preds = truth.copy()
    preds[size - missed :] = 0
    return evalkit.classify(preds=preds, truth=truth, names=list(names), **keywords)


def saved(*reports):
    paths = [f"{number}.json" for number in range(len(reports))]
    for one, path in zip(reports, paths, strict=True):
        one.save(path)
    return paths


def accuracy_drops(reports, **keywords):
    runs = evalkit.history(reports, metrics="accuracy", **keywords).runs
    return [
        (position, drop["before"], drop["after"])
        for position, past in enumerate(runs)
        for drop in past["drops"]
        if drop["class_name"] is None
    ]


def test_a_drop_is_marked_at_its_run_and_a_slow_decline_once_it_adds_up():
    reports = [run(missed) for missed in (100, 50, 90, 90, 96, 100, 102, 20)]
    assert accuracy_drops(reports) == [(2, 0.95, 0.91), (6, 0.91, 0.898)]
    assert accuracy_drops(reports, min_drop=0.045) == [(4, 0.95, 0.904)]


def test_nothing_is_compared_across_other_ground_truth_or_settings():
    reports = [run(10), run(100, size=800), run(200, size=800)]
    assert [past["truth_changed"] for past in evalkit.history(reports).runs] == [False, True, False]
    assert accuracy_drops(reports) == [(2, 0.875, 0.75)]

    files = SAMPLES / "coco.json", SAMPLES / "dets.json"
    _, strict = evalkit.history([evalkit.detect(*files), evalkit.detect(*files, iou=0.9)]).runs
    assert strict["settings_changed"]
    assert (strict["truth_changed"], strict["drops"]) == (False, [])


def test_a_class_can_drop_while_the_headline_holds():
    truth = np.repeat([0, 1, 2], [495, 495, 10])
    worse = np.where(np.arange(1000) < 995, truth, 0)
    names = ["ok", "dent", "crack"]
    reports = [evalkit.classify(preds=p, truth=truth, names=names) for p in (truth, worse)]
    history = evalkit.history(reports, metrics="accuracy")
    assert [drop["class_name"] for drop in history.runs[1]["drops"]] == ["crack"]
    followed = evalkit.history(reports, metrics="recall[crack]").runs
    assert [past["metrics"]["recall[crack]"] for past in followed] == [1, 0.5]


def test_order_and_labels():
    late = run(1, commit="a" * 40, date="2026-03-01T01:00:00Z")
    early = run(2, commit="v2", date="2026-03-01T05:00:00+09:00")
    named = run(3, name="nightly 2026-02-01")
    paths = saved(late, early, named, run(4))

    def labels(*arguments):
        return [past["label"] for past in report("history", *arguments)["runs"]]

    assert labels(*paths[:3]) == ["nightly 2026-02-01", "v2", "aaaaaaaa"]
    assert labels(*paths, f"again={paths[3]}") == [
        "aaaaaaaa",
        "v2",
        "nightly 2026-02-01",
        "3",
        "again",
    ]


def test_the_terminal_and_the_page_tell_what_happened():
    names = ("ok", "<b>[red]crack")
    gate = "accuracy >= 0.9"
    reports = [run(n, names=names, gates=gate, commit=f"c{n}") for n in (20, 150, 160)]
    paths = saved(*reports)
    result = invoke("history", *paths, "-o", "h.html", "-o", "h.json")
    assert result.exit_code == 0
    shown = " ".join(result.stdout.split())
    assert shown.startswith(
        "Accuracy went from 0.980 to 0.840. It dropped at c150. Every run since"
    )
    assert "of <b>[red]crack fell" in shown
    page = Path("h.html").read_text()
    assert "&lt;b&gt;[red]crack" in page
    assert "<b>[red]" not in page

    history = evalkit.history(paths)
    assert history.to_dict() == json.loads(Path("h.json").read_text())
    history.save("h.html", "h.json")
    assert Path("h.html").read_text() == page


def test_what_is_refused():
    paths = saved(run(1), run(2), evalkit.detect(SAMPLES / "coco.json", SAMPLES / "dets.json"))
    assert "a history for each task" in refusal("history", *paths)
    assert "does not replace it" in refusal("history", "-o", *paths[:2])
    assert "Did you mean 'accuracy'" in refusal("history", paths[0], "--metric", "acuracy")
    assert "not an evalkit report" in refusal("history", SAMPLES / "dets.json")
    assert "--date is 'monday'" in refusal("report", paths[0], "--date", "monday")


def test_every_stored_report_of_an_earlier_release_has_a_history():
    paths = [
        path
        for path in (ROOT / "tests/fixtures").glob("release_*/**/*.json")
        if '"schema_version"' in path.read_text()[:100]
    ]
    assert len(paths) > 5
    for path in paths:
        history = evalkit.history([path, path])
        assert "2 runs" in str(history)
        assert not history.runs[1]["truth_changed"]
