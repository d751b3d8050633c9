"""`evalkit anomaly`, against scikit-learn and a brute-force AUPRO."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from sklearn import metrics as sk

import evalkit
from commands import (
    SAMPLES,
    as_written,
    invoke,
    refusal,
    report,
    suspects,
    table,
    warnings,
    write_csv,
)
from evalkit.compute.runtime import Runtime
from evalkit.io.source import InMemorySource
from evalkit.tasks.anomaly import ranking
from evalkit.tasks.anomaly.evaluate import evaluate
from evalkit.tasks.anomaly.load.sources import read_anomaly_data
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.tasks.base import Inputs

pytestmark = pytest.mark.usefixtures("folder")
KINDS = ["crack"] * 4 + ["dent"] * 4 + ["good"] * 6
ARGS = "anomaly", "part", "maps"


def scene(seed=0, levels=None, count=14, defective=8):
    rng = np.random.default_rng(seed)
    masks = rng.random((count, 12, 16)) < 0.08
    masks[:, 0, 0], masks[defective:] = True, False
    maps = rng.normal(size=masks.shape) + masks * rng.uniform(0, 3, (count, 1, 1))
    return masks, (maps if levels is None else (maps * levels).round()).astype(np.float32)


def aupro(masks, maps, limit):
    """From the definition, one threshold at a time."""
    regions = [
        scores[numbered == n]
        for mask, scores in zip(masks, maps, strict=True)
        for numbered, count in [ndimage.label(mask, np.ones((3, 3)))]
        for n in range(1, count + 1)
    ]
    levels = np.append(np.inf, np.unique(maps)[::-1])
    x = (maps[~masks][:, None] >= levels).mean(axis=0)
    y = np.mean([(region[:, None] >= levels).mean(axis=0) for region in regions], axis=0)
    end = x.searchsorted(limit)
    at_limit = np.interp(limit, x[end - 1 : end + 1], y[end - 1 : end + 1])
    return np.trapezoid([*y[:end], at_limit], [*x[:end], limit]) / limit


def oracle(masks, maps, limit=0.3):
    due = {"aupro": aupro(masks, maps, limit)}
    sides = {"pixel": (masks.ravel(), maps.ravel()), "image": (masks.any((1, 2)), maps.max((1, 2)))}
    for level, (true, scores) in sides.items():
        precision, recall, _ = sk.precision_recall_curve(true, scores)
        due[f"{level}_auroc"] = sk.roc_auc_score(true, scores)
        due[f"{level}_average_precision"] = sk.average_precision_score(true, scores)
        due[f"{level}_f1_max"] = (2 * precision * recall / (precision + recall + 1e-300)).max()
    return due


def assert_equal(found, due, within=1e-12):
    assert {name: found[name] for name in due} == pytest.approx(due, abs=within)


def save(path, values):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if path.endswith(".npy"):
        np.save(path, values[None])
    elif path.endswith(".pt"):
        torch.save({"anomaly_map": torch.tensor(values)[None, None], "pred_score": 1.0}, path)
    else:
        Image.fromarray(values).save(path)


def mvtec(masks, maps, suffix=".tiff", folder="maps"):
    for n, (kind, mask, scores) in enumerate(zip(KINDS, masks, maps, strict=True)):
        name = f"{kind}/{n - KINDS.index(kind):03}"
        save(f"part/test/{name}.png", np.zeros(mask.shape, np.uint8))
        save(f"{folder}/{name}{suffix}", scores)
        if kind != "good":
            save(f"part/ground_truth/{name}_mask.png", mask.astype(np.uint8) * 255)


def evaluated(xp, masks, maps, **options):
    inputs = Inputs(InMemorySource("truth", masks), [[InMemorySource("maps", maps)]])
    options = AnomalyOptions(**options)
    return evaluate(xp, next(read_anomaly_data(inputs, options)), options, Runtime())


@settings(max_examples=15)
@given(
    st.integers(0, 1000),
    st.sampled_from([None, 0.01, 1, 4]),
    st.sampled_from([0.01, 0.3, 1.0]),
    st.sampled_from([np.float32, np.float64, np.float16]),
)
def test_curves_are_exact(xp, monkeypatch, seed, levels, limit, dtype):
    monkeypatch.setattr(ranking, "LEAST_BATCH", 300)
    monkeypatch.setattr(xp, "block_size", 17)
    masks, maps = scene(seed, levels)
    found = evaluated(xp, masks, maps.astype(dtype), fpr_limit=limit).report.metrics
    assert_equal(found, oracle(masks, maps.astype(dtype).astype(float), limit))


@pytest.mark.parametrize("levels", [None, 3])
def test_weights_act_as_repeating_images(levels):
    masks, maps = scene(1, levels, 80, 60)
    weights = np.random.default_rng(0).integers(0, 3, 80)
    due = oracle(masks.repeat(weights, 0), maps.repeat(weights, 0))
    found = evaluated(Runtime("cpu").xp, masks, maps).samples.measure(weights, list(due), [])
    assert found == pytest.approx(list(due.values()), abs=1e-12 if levels else 0.002)


@pytest.mark.parametrize("suffix", [".tiff", ".npy", ".pt", ".png"])
def test_mvtec_layout(suffix):
    masks, maps = scene(levels=100)
    mvtec(masks, (maps + 1000).astype(np.uint16) if suffix == ".png" else maps, suffix, "maps/test")
    found = report(*ARGS)
    assert_equal(found["metrics"], oracle(masks, maps))
    for row in found["classes"]:
        own = np.isin(KINDS, [row["name"], "good"])
        assert_equal(row, oracle(masks[own], maps[own]))
    assert not suspects(found)
    assert report("anomaly", "part/ground_truth", "maps/test")["metrics"] == found["metrics"]


def test_plain_folders():
    masks, maps = scene()
    for n, (mask, scores) in enumerate(zip(masks, maps, strict=True)):
        save(f"part/{n}_gt.png", np.stack([mask, mask * 0, mask * 0], axis=2).astype(np.uint8))
        save(f"maps/{n}.npy", scores)
        save(f"maps/{n}.png", np.zeros((12, 16, 3), np.uint8))  # a picture beside it
    assert_equal(report(*ARGS)["metrics"], oracle(masks, maps))
    os.remove("part/13_gt.png")
    assert "13.npy" in refusal(*ARGS)
    os.renames("maps/13.npy", "maps/good/13.npy")
    assert_equal(as_written(*ARGS)["metrics"], oracle(masks, maps))


@pytest.mark.parametrize(
    "lost", ["maps/good/002.tiff", "maps/dent/001.tiff", "part/ground_truth/dent/001_mask.png"]
)
def test_a_lost_file_is_refused(lost):
    mvtec(*scene())
    os.remove(lost)
    assert "/".join(lost.split("/")[-2:])[:8] in refusal(*ARGS)


def test_lost_good_maps_are_refused_or_noticed():
    mvtec(*scene())
    shutil.rmtree("maps/good")
    assert "good/000.png" in refusal(*ARGS)
    shutil.rmtree("part/test")
    found = report(*ARGS, "--gate", "image_f1_max >= 0.5", status=1)
    assert "single_class" in warnings(found)


def test_resizing_is_bilinear_and_reaches_good_images():
    masks, maps = scene()
    small = maps[:, ::2, ::2].copy()
    mvtec(masks, small)
    assert "--resize" in refusal(*ARGS)
    large = torch.nn.functional.interpolate(torch.tensor(small)[None], (12, 16), mode="bilinear")
    due = {k: v for k, v in oracle(masks, large[0].numpy()).items() if "image" not in k}
    assert_equal(report(*ARGS, "--resize")["metrics"], due, 1e-6)
    shutil.rmtree("part/test")
    assert_equal(report(*ARGS, "--resize")["metrics"], due, 1e-6)


def test_image_scores():
    mvtec(*scene())
    scores = np.random.default_rng(0).random(14) + (np.arange(14) < 8) * 0.3
    rows = [
        (f"D:\\part\\test\\{kind}\\{n - KINDS.index(kind):03}.png", int(kind != "good"), score)
        for n, (kind, score) in enumerate(zip(KINDS, scores, strict=True))
    ]
    header, flag = ["Image Path", "label", "pred_score"], ("--image-scores", "s.csv")
    write_csv("s.csv", header, rows[::-1])
    due = sk.roc_auc_score(np.arange(14) < 8, scores)
    assert report(*ARGS, *flag)["metrics"]["image_auroc"] == pytest.approx(due)
    assert "one model" in refusal(*ARGS, *flag, "--baseline", "maps")
    write_csv("s.csv", header, rows[1:])
    assert "crack/000" in refusal(*ARGS, *flag)
    write_csv("s.csv", header, [(name[-7:], *rest) for name, *rest in rows[8:]])
    assert "several folders" in refusal(*ARGS, *flag)
    found = evalkit.anomaly(*scene(), image_scores=scores)
    assert found.metrics["image_auroc"] == pytest.approx(due)
    named = {"image": [row[0] for row in rows], "score": scores}
    with pytest.raises(evalkit.InputError, match="--allow joined_by_order"):
        evalkit.anomaly(*scene(), image_scores=named)
    write_csv(
        "s.csv", ["category", "image", "score"], [(*r[0].split("\\")[-2:], r[2]) for r in rows]
    )
    assert report(*ARGS, *flag)["metrics"]["image_auroc"] == pytest.approx(due)
    write_csv("lines.csv", ["path", "line"], [(r[0], "ab"[n % 2]) for n, r in enumerate(rows)])
    assert [part["support"] for part in report(*ARGS, "--slices", "lines.csv")["slices"]] == [7, 7]


def test_a_recommended_threshold_gives_its_figures_again():
    masks, maps = scene()
    mvtec(masks, maps * 40 - 300)
    row = table(report(*ARGS, "--target-recall", 0.75), "target_recall")["rows"][0]
    rejected = (maps * 40 - 300).max((1, 2)) >= row["threshold"]
    found = report(*ARGS, "--threshold", row["threshold"], "--errors")
    assert found["metrics"]["recall"] == row["recall"] == rejected[:8].mean() == 0.75
    assert found["metrics"]["false_reject_rate"] == row["false_reject_rate"] == rejected[8:].mean()
    assert [row["recall"] for row in found["classes"]] == [
        rejected[:4].mean(),
        rejected[4:8].mean(),
    ]
    assert len(table(found, "missed_defects")["rows"]) == 2


def test_slices_are_exact_and_models_are_ranked():
    masks, maps = scene()
    found = evalkit.anomaly(
        masks, maps, slices={"line": ["a", "b"] * 7}, intervals=True, resamples=100
    )
    for start, part in enumerate(found.to_dict()["slices"]):
        assert_equal(part["metrics"], oracle(masks[start::2], maps[start::2]))
    models = {"blind": maps * ~masks, "sharp": maps + masks * 5}
    ranked = evalkit.anomaly(masks, models, models=True, rank_by="aupro", resamples=100).models
    assert [(m["name"], m["standing"]) for m in ranked] == [("sharp", None), ("blind", "worse")]


def test_baselines():
    masks, maps = scene()
    mvtec(masks, maps + masks * 5, folder="before")
    mvtec(masks, maps * ~masks)
    report(*ARGS, "--baseline", "before", "--gate", "aupro not worse", "--resamples", 100, status=1)
    invoke(*ARGS, "-o", "old.json")
    assert "fpr_limit" in refusal(*ARGS, "--baseline", "old.json", "--fpr-limit", 0.05)
    mvtec(masks[:, ::-1], maps)
    assert "ground truth" in refusal(*ARGS, "--baseline", "old.json")


def test_suspected_mistakes():
    masks, maps = scene()
    maps += masks * 2

    def suspected(masks, maps):
        np.save("masks.npy", masks)
        np.save("scores.npy", maps)
        return suspects(as_written("anomaly", "masks.npy", "scores.npy"))

    assert suspected(masks, -maps) == {"scores_inverted"}
    assert suspected(masks, maps / maps.max((1, 2), keepdims=True)) == {"maps_rescaled"}
    assert "grey_levels" in suspected((maps * 10 + 100).astype(np.uint8), masks)
    masks[0] = False
    mvtec(masks, maps)
    assert suspects(as_written(*ARGS)) == {"empty_masks"}


@pytest.mark.parametrize(
    ("file", "values", "says"),
    [
        ("maps/good/000.tiff", np.full((12, 16), np.nan, np.float32), "NaN"),
        ("maps/good/000.tiff", np.zeros((6, 8), np.float32), "--resize"),
        ("maps/dent/000.tiff", np.arange(576).reshape(12, 16, 3).astype(np.uint8), "colour"),
        ("part/other/ground_truth/dent/0.png", np.ones((12, 16), np.uint8), None),
    ],
)
def test_bad_input(file, values, says):
    mvtec(*scene())
    save(file, values)
    assert (says or "several categories") in refusal("anomaly", "part" if says else ".", "maps")


def test_the_sample_hides_its_cracks_and_its_page_shows_them():
    plates = SAMPLES / "plates"
    page = "--images", plates / "test", "-o", "page.html"
    gate = "--gate", "image_auroc[*] >= 0.9"
    found = report("anomaly", plates, plates / "maps", "--resize", *page, *gate, status=1)
    assert "crack" in warnings(found)["hidden_class"]
    assert "crack/002: missed" in Path("page.html").read_text()


def test_slices_of_only_good_or_only_defective_images_and_runs():
    masks, maps = scene()
    found = evalkit.anomaly(masks, maps, slices={"kind": KINDS}, intervals=True, resamples=100)
    parts = {part["value"]: part["metrics"] for part in found.to_dict()["slices"]}
    assert set(parts["good"].values()) == {None}
    assert parts["crack"]["aupro"] == pytest.approx(aupro(masks[:4], maps[:4], 0.3))
    mean = evalkit.anomaly(masks, [maps, maps + masks], runs=True).metrics["aupro"]
    assert mean == pytest.approx((aupro(masks, maps, 0.3) + aupro(masks, maps + masks, 0.3)) / 2)


def test_a_region_is_found_if_one_of_its_pixels_reaches_the_threshold():
    rng = np.random.default_rng(0)
    masks = rng.random((5, 14, 15)) < 0.15
    masks[0] = False
    maps = rng.integers(0, 10, masks.shape).astype(np.float32) / 10
    peaks = []
    for mask, scores in zip(masks[1:], maps[1:], strict=True):
        regions, count = ndimage.label(mask, np.ones((3, 3)))
        peaks += list(ndimage.maximum(scores, regions, range(1, count + 1)))
    result = evalkit.anomaly(masks, maps, threshold=0.7)
    share = pytest.approx(np.mean(np.array(peaks) > 0.65))
    assert (
        result.metrics["region_recall"] == result.to_dict()["classes"][0]["region_recall"] == share
    )
    apart = evalkit.anomaly(masks, maps, threshold=0.7, image_scores=np.arange(5.0))
    assert apart.metrics["region_recall"] is None
