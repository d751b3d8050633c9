"""--models, --runs and evalkit compare."""

import csv
import gc
import json
import weakref
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn import metrics as sk

import evalkit
from commands import ROOT, SAMPLES, invoke, refusal, report, table, warnings, write_csv, write_json
from evalkit.tasks.classification import evaluate

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(0)
TRUE = np.append(RNG.integers(0, 2, 380), [2] * 20)


def model(*recalls):
    return np.where(RNG.random(len(TRUE)) < np.take(recalls, TRUE), TRUE, TRUE == 0)


# The most accurate one misses the rare class.
MODELS = {
    "blind": model(0.97, 0.97, 0.1),
    "a": model(0.85, 0.85, 1),
    "b": model(0.82, 0.82, 1),
    "weak": model(0.6, 0.6, 1),
}
ACCURACY = {name: sk.accuracy_score(TRUE, own) for name, own in MODELS.items()}
GATE = "--gate", "recall[*] >= 0.7"


@pytest.fixture
def files():
    for name, own in MODELS.items():
        np.savez(name, preds=own, labels=TRUE)
    return [f"{name}.npz" for name in MODELS]


def by_name(document, key):
    return {entry["name"]: entry[key] for entry in document["models"]}


def test_the_best_that_passes_is_recommended(files):
    document = report("classify", *files, "--models", *GATE)
    assert by_name(document, "value") == ACCURACY
    assert list(by_name(document, "value")) == sorted(ACCURACY, key=ACCURACY.get, reverse=True)
    assert document["leaderboard"]["recommended"] == "a"
    assert document["metrics"] == report("classify", "a.npz")["metrics"]
    assert by_name(document, "passed") == {"blind": False, "a": True, "b": True, "weak": False}
    failed = report("classify", *files, "--models", "--gate", "accuracy > 0.99", status=1)
    assert (failed["leaderboard"]["recommended"], failed["name"]) == (None, "blind")


def test_tests_allow_for_all_pairs(files):
    document = report("classify", *files, "--models", *GATE)
    assert by_name(document, "standing") == {
        "blind": "tied",
        "a": None,
        "b": "tied",
        "weak": "worse",
    }
    ours, theirs = MODELS["a"] == TRUE, MODELS["weak"] == TRUE
    alone = binomtest(int((theirs & ~ours).sum()), int((ours ^ theirs).sum()), alternative="less")
    assert by_name(document, "p_value")["weak"] == pytest.approx(4 * 3 * alone.pvalue)
    exact = binomtest(int(ours.sum()), len(ours)).proportion_ci()
    assert by_name(document, "interval")["a"] == pytest.approx(list(exact))


@pytest.mark.parametrize(
    ("metric", "worst"), [("recall[2]", "blind"), ("mcc", "weak"), ("fn[0]", "weak")]
)
def test_rank_by(files, metric, worst):
    last = report("classify", *files, "--models", "--rank-by", metric, "--resamples", 200)[
        "models"
    ][-1]
    assert (last["name"], last["standing"]) == (worst, "worse")


def test_rows_are_paired_by_id():
    order = RNG.permutation(len(TRUE))
    rows = np.column_stack([np.arange(len(TRUE)), TRUE, MODELS["a"]])
    tables = (
        write_csv(name, ["id", "label", "pred"], own)
        for name, own in (("a.csv", rows), ("b.csv", rows[order]))
    )
    assert (
        report("classify", *tables, "--models", "--rank-by", "macro_f1")["models"][1]["p_value"]
        == 1
    )


def test_winners_of_classes_and_slices(files):
    slices = write_csv(
        "slices.csv", ["row", "kind"], enumerate(np.where(TRUE == 2, "rare", "usual"))
    )
    document = report("classify", *files[:2], "--models", "--slices", slices)
    assert {r["slice"]: r["winner"] for r in table(document, "slice_winners")["rows"]} == {
        "kind=rare": "a",
        "kind=usual": "blind",
    }
    first = table(document, "class_winners")["rows"][0]
    assert (first["class"], first["winner"], first["best"]) == ("2", "a", 1)


@pytest.mark.parametrize(
    ("other_names", "winners"),
    [
        (("day", "night"), {"light=day": "a", "light=night": "b"}),
        (("sun", "night"), {"light=day": "a", "light=night": "b"}),
        (("day", "day"), {"light=day": "a", "light=night": "a"}),
    ],
)
def test_winners_are_found_by_the_names_of_slices(other_names, winners):
    """`a` leads and makes its one mistake at night. `b` makes two by day."""
    for model, names, wrong in (("a", ("day", "night"), {39}), ("b", other_names, {0, 1})):
        rows = [(n % 2, (n + (n in wrong)) % 2, names[n // 20]) for n in range(40)]
        write_csv(f"{model}.csv", ["label", "pred", "light"], rows)
    document = report("classify", "a.csv", "b.csv", "--models", "--slice-by", "light")
    rows = table(document, "slice_winners")["rows"]
    assert {row["slice"]: row["winner"] for row in rows} == winners


@pytest.mark.parametrize("pattern", ["{}", "{}_pred", "pred_{}"])
def test_one_table_of_models(pattern):
    header = ["age", "label", *map(pattern.format, MODELS)]
    file = write_csv(
        "all.csv",
        header,
        np.column_stack([RNG.integers(20, 70, len(TRUE)), TRUE, *MODELS.values()]),
    )
    assert by_name(report("classify", file, "--models"), "value") == ACCURACY
    assert (
        len(report("classify", file, "--models", "--pred-key", ",".join(header[-2:]))["models"])
        == 2
    )


def test_names(files, folder):
    for run in ("lr=0.1", "lr=0.3"):
        (folder / run).mkdir()
        Path(run, "val.npz").write_bytes(Path("a.npz").read_bytes())
    document = report("classify", "lr=0.1/val.npz", "lr=0.3/val.npz", "[b]old=b.npz", "--models")
    assert set(by_name(document, "value")) == {"lr=0.1", "lr=0.3", "[b]old"}


def test_only_the_leaders_outcomes_are_kept(monkeypatch):
    alive, most, original = [], [], evaluate.ExampleSamples

    def watched(*given):
        gc.collect()
        most.append(sum(ref() is not None for ref in alive))
        alive.append(weakref.ref(samples := original(*given)))
        return samples

    monkeypatch.setattr(evaluate, "ExampleSamples", watched)
    found = evalkit.classify([*MODELS.values(), *MODELS.values()], TRUE, models=True)
    assert (len(found.models), found.name, max(most)) == (8, "model 1", 1)


def test_detectors_against_a_baseline():
    detections = json.loads((SAMPLES / "dets.json").read_text())
    truth, models = SAMPLES / "coco.json", {"half": detections[::2], "all": detections}
    found = evalkit.detect(
        truth, models, models=True, baseline=detections, gates="map not worse", resamples=100
    )
    assert [(m["name"], m["passed"], m["standing"]) for m in found.models] == [
        ("all", True, None),
        ("half", False, "worse"),
    ]
    assert found.metrics == evalkit.detect(truth, detections).metrics
    assert evalkit.detect(truth, models, models=True, resamples=0).models[1]["standing"] is None


def test_another_models_mistake_is_reported():
    with pytest.raises(evalkit.InputError, match="In shifted"):
        evalkit.classify(
            {"a": MODELS["a"], "shifted": MODELS["a"] + 1}, TRUE, models=True, strict=True
        )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--models", "--runs"], "evalkit compare"),
        (["--rank-by", "mcc"], "--models"),
        (["--models", "--rank-by", "acc"], "'accuracy'"),
        (["--models", "--rank-by", "support[0]"], "neither better nor worse"),
        (["--models", "--rank-by", "auroc"], "undefined for every model"),
        (["--models", "--name", "x"], "NAME=FILE"),
        (["--models", "--resamples", 0, "--intervals"], "needs resamples"),
        (["--runs", "--errors"], "for one run"),
        (["--runs", "--gate", "accuracy.lower > 0"], "for one run"),
        (["--models", "--gate", "accuracy.min > 0"], "--runs"),
        (["--name", "cat,dog"], "--names"),
    ],
)
def test_refusals(files, options, cause):
    assert cause in refusal("classify", *files, *options)


def test_other_ground_truth_is_not_ranked(files):
    np.savez("other.npz", preds=TRUE, labels=TRUE[::-1])
    assert "different ground truth" in refusal("classify", "a.npz", "other.npz", "--models")
    assert "at least two" in refusal("classify", "a.npz", "--runs")


@pytest.fixture
def folds():
    for n in range(5):
        rows = slice(n, None, 5)
        np.savez(f"fold{n}", preds=MODELS["weak" if n == 4 else "blind"][rows], labels=TRUE[rows])
    return [f"fold{n}.npz" for n in range(5)]


def test_the_mean_and_spread_of_runs(folds):
    each, document = (
        [report("classify", fold) for fold in folds],
        report("classify", *folds, "--runs"),
    )
    for name in ("accuracy", "macro_f1"):
        values = [run["metrics"][name] for run in each]
        assert document["metrics"][name] == pytest.approx(np.mean(values))
        assert document["metrics"][f"{name}_std"] == pytest.approx(np.std(values, ddof=1))
    assert document["classes"][2]["recall"] == pytest.approx(
        np.mean([run["classes"][2]["recall"] for run in each])
    )
    assert warnings(document)["outlying_run"].startswith("fold4")
    assert "unstable_classes" in warnings(document)


def test_gates_on_the_mean_and_on_the_worst_run(folds):
    report(
        "classify",
        *folds,
        "--runs",
        "--gate",
        "accuracy > 0.8",
        "--gate",
        "accuracy_std < 0.5",
        "-o",
        "runs.json",
    )
    for gate in ("accuracy.min > 0.8", "recall[*].min > 0.2", "accuracy.max < 0.9"):
        report("classify", *folds, "--runs", "--gate", gate, status=1)
    assert (
        "(fold4)"
        in report("report", "runs.json", "--gate", "accuracy.min > 0.8", status=1)["gates"][0][
            "checks"
        ][0]["message"]
    )
    report(
        "classify",
        *folds[::-1],
        "--runs",
        "--baseline",
        "runs.json",
        "--gate",
        "accuracy >= baseline",
    )
    assert "different ground truth" in refusal(
        "classify", *folds[1:], "--runs", "--baseline", "runs.json"
    )


def test_a_class_that_a_fold_lacks():
    truths = [["a", "b", "c"], ["a", "c", "c"]]
    found = evalkit.classify([["a", "b", "c"], ["a", "c", "a"]], truths, folds=True)
    assert {row["name"]: row["recall"] for row in found.classes} == {"a": 1, "b": 1, "c": 0.75}
    scored = evalkit.classify([[0.2, 0.7], [0.6, 0.9]], [[0, 1], [1, 1]], folds=True)
    assert (scored.metrics["auroc"], "undefined_in_runs" in warnings(scored.to_dict())) == (1, True)


def test_each_fold_with_its_own_ground_truth():
    truth, detections = (
        json.loads((SAMPLES / name).read_text()) for name in ("coco.json", "dets.json")
    )
    arguments = []
    for n in range(2):
        ids = {image["id"] for image in truth["images"][n::2]}
        own = {
            "images": truth["images"][n::2],
            "annotations": [a for a in truth["annotations"] if a["image_id"] in ids],
        }
        arguments += [
            write_json(f"val{n}.json", truth | own),
            write_json(f"dets{n}.json", [d for d in detections if d["image_id"] in ids]),
        ]
    due = np.mean([report("detect", *arguments[n : n + 2])["metrics"]["map"] for n in (0, 2)])
    assert report("detect", *arguments, "--folds")["metrics"]["map"] == pytest.approx(due)
    assert "one ground truth for each" in refusal("detect", *arguments[:3], "--folds")


def test_slices_of_runs():
    rows = np.column_stack([TRUE, MODELS["a"], np.arange(len(TRUE)) % 2])
    tables = [
        write_csv(f"{n}.csv", ["label", "pred", "site"], part)
        for n, part in enumerate((rows[:200], rows[200:]))
    ]
    document = report(
        "classify",
        *tables,
        "--runs",
        "--slice-by",
        "site",
        "--gate",
        "accuracy.min > 0.5 on site=*",
    )
    assert document["slices"][0]["metrics"]["accuracy"] == pytest.approx(
        sk.accuracy_score(TRUE[::2], MODELS["a"][::2])
    )


def timed(name, latency, **settings):
    """A stored speed report, with other figures."""
    document = json.loads((ROOT / "tests/fixtures/release_1/reports/speed.json").read_text())
    document["metrics"]["latency_p95_ms"] = latency
    document["settings"] |= settings
    return write_json(f"{name}-speed.json", document | {"name": name, "gates": []})


@pytest.fixture
def saved(files):
    for name in MODELS:
        report("classify", f"{name}.npz", "--name", name, "-o", f"{name}-quality.json")
    latencies = {"blind": 40, "a": 12, "b": 15, "weak": 3}
    return [
        *(f"{name}-quality.json" for name in MODELS),
        *(timed(*pair) for pair in latencies.items()),
    ]


def test_the_best_within_a_budget(saved):
    document = report("compare", *saved, "--gate", "latency_p95_ms <= 20")
    assert (
        document["name"],
        document["metrics"]["accuracy"],
        document["metrics"]["latency_p95_ms"],
    ) == ("a", ACCURACY["a"], 12)
    assert [
        name for name, costs in by_name(document, "pareto").items() if "latency_p95_ms" in costs
    ] == ["blind", "a", "weak"]
    report("compare", *saved, "--gate", "latency_p95_ms <= 1", status=1)
    assert evalkit.compare(saved, gates="latency_p95_ms <= 5").name == "weak"
    assert report("compare", *saved[4:], "--rank-by", "latency_p95_ms")["name"] == "weak"


def test_the_median_stands_in_for_all_if_one_model_lacks_p95(saved):
    timed("a", None)
    costs = [cost["name"] for cost in report("compare", *saved)["leaderboard"]["costs"]]
    assert costs == ["latency_p50_ms", "peak_memory_mb", "params", "flops"]


def test_a_new_timing_declares_its_costs(saved):
    timing = evalkit.speed(torch.nn.Linear(4, 2), input_shape=(1, 4), iterations=3, warmup=1)
    board = evalkit.compare({"a": [saved[1], timing], "b": saved[2]}).to_dict()["leaderboard"]
    assert {"latency_p50_ms", "weights_mb"} <= {cost["name"] for cost in board["costs"]}


def test_a_tie_is_no_win_and_the_cheaper_of_equals_is_recommended(saved):
    models = f"slow={saved[1]}", f"quick={saved[1]}", timed("slow", 9), timed("quick", 2)
    document = report("compare", *models)
    winners = table(document, "class_winners")
    assert {row["winner"] for row in winners["rows"]} == {"tie: quick, slow"}
    assert "Wins" not in winners["note"]
    assert document["leaderboard"]["recommended"] == "quick"
    assert "cannot be told apart from slow" in invoke("compare", *models, columns=200).stdout


def test_a_leaderboard_is_compared_as_its_models(files, saved):
    report("classify", *files, "--models", *GATE, "-o", "board.json")
    assert report("compare", "board.json", *saved[4:])["name"] == "a"  # blind failed there
    assert (
        report("compare", "board.json", *saved[4:], "--gate", "latency_p95_ms > 13")["name"] == "b"
    )


def test_reports_that_do_not_compare(saved):
    np.savez("other.npz", preds=TRUE, labels=TRUE[::-1])
    report("classify", "other.npz", "-o", "other.json")
    assert "different ground truth" in refusal("compare", saved[0], "other.json")
    assert "--name" in refusal("compare", saved[0], saved[5])
    assert "same model" in refusal("compare", saved[0], f"blind={saved[1]}")
    document = report(
        "compare",
        *saved[:5],
        timed("a", 1, device_name="TPU", dtype="int8"),
        "--gate",
        "latency_p95_ms < 99",
    )
    assert {"other_hardware", "timed_otherwise", "no_speed_report"} <= warnings(document).keys()
    assert by_name(document, "passed")["b"] is False


def test_reports_in_memory():
    reports = {name: evalkit.classify(own, TRUE) for name, own in MODELS.items()}
    assert evalkit.compare(reports, rank_by="recall[2]").models[-1]["name"] == "blind"


def test_speeds():
    import torch

    models = {"wide": torch.nn.Linear(8, 64), "narrow": torch.nn.Linear(8, 2)}
    found = evalkit.speed(models, models=True, rank_by="params", input_shape="1,8", seconds=0.01)
    assert [(entry["name"], entry["value"]) for entry in found.models] == [
        ("narrow", 18),
        ("wide", 576),
    ]


def test_every_output(files, folds, saved):
    outputs = [
        part for end in ("json", "md", "csv", "xml", "html") for part in ("-o", f"out.{end}")
    ]
    for command, lead, plot, count in (
        (["classify", *files, "--models", *GATE], "Recommended: a", "leaderboard", 4),
        (["classify", *folds, "--runs"], "Accuracy is", "runs", 5),
        (["compare", *saved], "Recommended: blind", "pareto_latency_p95_ms", 4),
    ):
        shown = invoke(*command, *outputs, "--plots", plot).stdout
        assert (shown.startswith(lead), len(shown.splitlines()) <= 45) == (True, True)
        assert all(lead in Path(f"out.{end}").read_text() for end in ("md", "html"))
        assert len(list(csv.DictReader(Path("out.csv").read_text().splitlines()))) == count
        assert ElementTree.parse("out.xml").getroot().get("failures") == "0"
        assert Path(plot, f"{plot}.png").exists()
        assert invoke("report", "out.json").stdout == shown


def test_a_comparison_leads_with_its_verdict(files):
    lines = invoke("classify", "weak.npz", "--baseline", "a.npz").stdout.splitlines()
    assert lines[0].startswith("Against a.npz: Accuracy went from")
    assert "Worse beyond noise" in " ".join(lines[:2])
    assert len(lines) <= 45
