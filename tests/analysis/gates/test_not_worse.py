"""`not worse` gates: what fails, what passes, and that no gate changes another's verdict."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import evalkit
from commands import refusal, report, write_csv, write_json

pytestmark = pytest.mark.usefixtures("folder")


def with_misses(labels, rows):
    return np.where(
        np.isin(np.arange(len(labels)), rows), (labels + 1) % (labels.max() + 1), labels
    )


def command(supports, new_misses, old_misses=()):
    """Each model misses the given rows, and is otherwise right. Class 0 comes first."""
    labels = np.repeat(np.arange(len(supports)), supports)
    np.save("labels.npy", labels)
    np.save("old.npy", with_misses(labels, old_misses))
    np.save("new.npy", with_misses(labels, new_misses))
    return "classify", "new.npy", "labels.npy", "--baseline", "old.npy", "--resamples", 200


def verdict(run, gate, status):
    (judged,) = report(*run, "--gate", gate, status=int(status == "fail"))["gates"]
    assert judged["status"] == status
    return judged


@pytest.mark.parametrize(
    ("support", "others", "lost", "status"),
    [
        (100, 1, 6, "fail"),  # p = 1/64, against 0.04/2
        (100, 9, 6, "pass"),  # the same, against 0.04/10
        (100, 79, 11, "fail"),
        (4, 9, 0, "pass"),
        (4, 9, 3, "undecided"),
        (4, 79, 4, "fail"),
        (7, 79, 4, "fail"),
        (8, 79, 4, "undecided"),  # half, and not over half
    ],
)
def test_one_class_of_many(support, others, lost, status):
    judged = verdict(command([support] + [50] * others, range(lost)), "recall[*] not worse", status)
    assert judged["checks"][0]["status"] == status


@pytest.mark.parametrize("metric", ["recall", "f1", "tp", "fn"])
def test_a_collapse_fails_whichever_metric_shows_it(metric):
    judged = verdict(command([6] + [30] * 40, range(5)), f"{metric}[*] not worse", "fail")
    assert "lost over half, and 5 hits" in judged["checks"][0]["message"]


def test_classes_that_cannot_be_significant_do_not_dilute_the_test():
    verdict(command([100, 100] + [1] * 200, range(7)), "recall[*] not worse", "fail")


@pytest.mark.parametrize("metric", ["recall", "f1"])
def test_many_small_classes_fail_by_their_mean(metric):
    judged = verdict(command([3] * 60, range(0, 180, 3)), f"{metric}[*] not worse", "fail")
    failed = [check["subject"] for check in judged["checks"] if check["status"] == "fail"]
    assert failed == [f"{metric} (mean over classes)"]


def test_the_mean_of_equal_classes_has_mcnemars_exact_test():
    document = report(*command([2] * 30, range(0, 22, 2), [40, 42]))
    (mean,) = [d for d in document["comparison"]["class_means"] if d["metric"] == "recall"]
    due = stats.binomtest(11, 13, alternative="greater").pvalue
    assert (mean["test"]["p_worse"], mean["difference"]) == pytest.approx((due, -9 / 60))
    saved = write_json("saved.json", document)
    report("report", saved, "--gate", "recall[*] not worse", status=1)


def test_many_small_slices_fail_by_the_whole():
    slices = write_csv("slices.csv", ["row", "day"], [(n, n // 3) for n in range(90)])
    run = *command([45, 45], range(0, 90, 3)), "--slices", slices
    judged = verdict(run, "accuracy not worse on day=*", "fail")
    assert [c["subject"] for c in judged["checks"] if c["status"] == "fail"] == ["accuracy"]


@pytest.mark.parametrize(
    ("support", "lost", "status", "said"),
    [
        (3, 0, "pass", "no drop"),
        (3, 1, "fail", "3 of the 10 samples that it needs. About 4 times as much data"),
        (9, 3, "fail", "too little data"),
        (10, 1, "pass", "within noise"),
        (100, 5, "fail", "more than noise"),
    ],
)
def test_one_named_class(support, lost, status, said):
    judged = verdict(command([support, 50], range(lost)), "recall[0] not worse", status)
    assert said in judged["checks"][0]["message"]


@pytest.mark.parametrize(
    ("examples", "lost", "status"),
    [(2000, 10, "pass"), (2000, 35, "fail"), (2000, 60, "fail"), (40, 0, "fail")],
)
def test_a_margin_must_be_ruled_out_by_the_interval(examples, lost, status):
    run = command([examples // 2] * 2, range(lost))
    message = verdict(run, "accuracy not worse by 0.02", status)["checks"][0]["message"]
    assert ("times as much data" in message) == (status == "fail" and lost < 40)


def test_a_margin_on_a_metric_that_should_be_low():
    run = command([500, 500], range(20))
    verdict(run, "fn[0] not worse by 35", "pass")
    verdict(run, "fn[0] not worse by 22", "fail")


@pytest.mark.parametrize(
    ("margin", "said"),
    [("2%", "by 0.02"), ("-0.02", "minus"), ("2", "cannot fail"), ("", "number")],
)
def test_bad_margins(margin, said):
    assert said in refusal(*command([9, 9], []), "--gate", f"accuracy not worse by {margin}")


LIMITS = ["accuracy >= 0.8", "recall[*] >= 0.5", "recall[0] >= baseline - 0.1", "fn[*] <= 1"]
EXACT_TESTS = ["accuracy not worse", "recall[0] not worse", "recall[*] not worse"]
RESAMPLED = ["macro_f1 not worse", "f1[*] not worse", "accuracy not worse by 0.1"]
scenes = st.tuples(st.integers(0, 10**6), st.integers(2, 12), st.floats(0, 0.4))


def statuses(scene, gates, further_misses=0):
    seed, classes, miss_rate = scene
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(classes), rng.integers(2, 25, classes))
    old = with_misses(labels, np.flatnonzero(rng.random(len(labels)) < 0.1))
    misses = np.flatnonzero(rng.random(len(labels)) < miss_rate)
    new = with_misses(labels, [*misses, *rng.permutation(len(labels))[:further_misses]])
    judged = evalkit.classify(
        new, labels, baseline=old, gates=gates, resamples=100, allow="classes_permuted"
    )
    return {gate.gate: gate.status for gate in judged.gates}


@settings(max_examples=40)
@given(scenes, st.permutations([*LIMITS, *EXACT_TESTS, *RESAMPLED]), st.integers(2, 6))
def test_adding_gates_changes_no_verdict(scene, gates, count):
    assert statuses(scene, gates[:1]).items() <= statuses(scene, gates[:count]).items()


@settings(max_examples=150)
@given(scenes, st.integers(1, 30))
def test_worse_predictions_rescue_no_gate(scene, further_misses):
    gates = [*LIMITS, *EXACT_TESTS]
    failed = {gate for gate, status in statuses(scene, gates).items() if status == "fail"}
    after = statuses(scene, gates, further_misses)
    assert {gate for gate in failed if after[gate] != "fail"} == set()
