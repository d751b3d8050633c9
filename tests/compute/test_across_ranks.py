"""Any number of ranks, and any way of cutting the input into files, give one process's report."""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import evalkit
from commands import SAMPLES, as_written, invoke, report, warnings, write_csv, write_json
from evalkit.compute.runtime import Runtime
from evalkit.pipeline.fallback import with_cpu_fallback
from scenes import coco_numbers, loose_scenes, oracle, per_image, random_scenes
from thread_ranks import on_ranks, report_on_ranks

pytestmark = pytest.mark.usefixtures("folder")
SEEDS, SIZES = st.integers(0, 10**6), st.integers(2, 4)
CUTS = st.sampled_from(["images", "blocks", "random", "classes", "padded"])
ANALYSES = "--intervals", "--resamples", 100


def cut(detections, how, count, seed=0):
    rng = np.random.default_rng(seed)
    keys = {
        "classes": [row["category_id"] for row in detections],
        "blocks": np.arange(len(detections)) * count // max(len(detections), 1),
        "random": rng.integers(0, count, len(detections)),
    }.get(how, [row["image_id"] for row in detections])
    parts = [
        [d for d, key in zip(detections, keys, strict=True) if key % count == n]
        for n in range(count)
    ]
    if how == "padded" and parts[0]:
        parts[-1] = parts[-1] + [d for d in parts[0] if d["image_id"] == parts[0][0]["image_id"]]
    return [write_json(f"part{n}.json", part) for n, part in enumerate(parts)]


def assert_same(size, *arguments):
    document = as_written(*arguments)
    assert report_on_ranks(size, *arguments)[0] == document
    return document


@settings(max_examples=60)
@given(
    SEEDS,
    SIZES,
    st.integers(1, 4),
    CUTS,
    st.booleans(),
    st.sampled_from(
        [
            (),
            ("--class-agnostic",),
            ("--protocol", "voc12"),
            ("--backend", "torch"),
            ("--max-dets", "1,2,3"),
        ]
    ),
)
def test_detections_with_ties(seed, size, files, how, masks, flags):
    truth, detections = random_scenes(seed, masks=masks and "voc12" not in flags, images=9)
    command = "segment" if masks and "voc12" not in flags else "detect"
    parts = cut(detections, how, files, seed)
    explained = "--errors", "--calibration", "--thresholds"
    assert_same(size, command, write_json("truth.json", truth), *parts, *flags, *explained)


def test_ranks_equal_pycocotools():
    truth, detections = random_scenes(4, images=9)
    parts = cut(detections, "blocks", 3)
    document, _ = report_on_ranks(3, "detect", write_json("truth.json", truth), *parts)
    due = coco_numbers(oracle(truth, detections))
    assert {name: document["metrics"][name] for name in due} == pytest.approx(due, abs=1e-12)


@pytest.mark.parametrize("how", ["images", "random"])
def test_intervals_slices_and_a_baseline(how, core):
    truth, detections = loose_scenes(1)
    rows = [(image["id"], image["id"] % 2) for image in truth["images"]]
    document = assert_same(
        2,
        "detect",
        write_json("truth.json", truth),
        *cut(detections, how, 3),
        *ANALYSES,
        *("--slices", write_csv("slices.csv", ["image_id", "site"], rows)),
        *("--baseline", write_json("old.json", detections[::2]), "--warn", "map not worse"),
    )
    assert all(document[key] for key in ("intervals", "slices", "comparison", "gates"))


def test_another_reading_is_suggested_alike():
    truth, detections = loose_scenes(2)
    for row in detections:
        x, y, width, height = row["bbox"]
        row["bbox"] = [x, y, x + width, y + height]
    parts = cut(detections, "random", 3)
    document = assert_same(3, "detect", write_json("truth.json", truth), *parts)
    assert "--box-format xyxy" in warnings(document)["box_convention"]


def test_the_first_bad_row_is_named_on_every_rank():
    truth, detections = loose_scenes(1)
    parts = [
        write_json("a.json", detections),
        write_json("b.json", [detections[0] | {"image_id": 999}]),
    ]
    arguments = "detect", write_json("truth.json", truth), *parts
    assert "b.json, detection [0] on image 999" in invoke(*arguments, columns=300).stderr
    with pytest.raises(AssertionError, match=r"b.json, detection \[0\] on image 999"):
        report_on_ranks(2, *arguments)


def test_false_positives_add_no_traffic():
    truth, detections = (json.loads((SAMPLES / n).read_text()) for n in ("coco.json", "dets.json"))
    boxes = [{k: v for k, v in row.items() if k != "segmentation"} for row in detections]
    clutter = [
        row | {"bbox": [900, 900, 1, 1], "score": n / 1e5} for row in boxes for n in range(150)
    ]
    sent = [
        report_on_ranks(2, "detect", write_json("truth.json", truth), *cut(rows, "images", 2))[1]
        for rows in (boxes, boxes + clutter)
    ]
    assert sent[1] - sent[0] < 8 * len(clutter)  # not even their scores


def save_scores(rng, files, kind, ids, classes=5):
    order = rng.permutation(60)
    labels = rng.integers(0, 2, (60, classes)) if kind == "multilabel" else rng.integers(0, 5, 60)
    scores = rng.normal(size=(60, classes)).round(0 if classes == 5 else 3).astype(np.float32)
    if kind == "probabilities":
        scores = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    parts = np.split(order, np.sort(rng.integers(0, 60, files - 1)))
    for n, rows in enumerate(parts):
        rows = np.append(rows, order[0]) if ids and n and order[0] not in rows else rows
        np.savez(
            f"{n}.npz", logits=scores[rows], labels=labels[rows], **({"id": rows} if ids else {})
        )
    return [f"{n}.npz" for n in range(files)]


@settings(max_examples=40)
@given(
    SEEDS,
    SIZES,
    st.sampled_from([1, 3, 4]),
    st.sampled_from(["logits", "probabilities", "multilabel"]),
    st.booleans(),
    st.sampled_from(
        [(), ("--threshold", "2=0.3"), ("--ignore-index", 4), ("--backend", "torch"), ANALYSES]
    ),
)
def test_scores_with_ties(seed, size, files, kind, ids, flags):
    parts = save_scores(np.random.default_rng(seed), files, kind, ids)
    assert_same(size, "classify", *parts, *flags, "--errors", "--calibration", "--thresholds")


def test_scores_are_joined_by_id_to_a_file_of_labels():
    rng = np.random.default_rng(0)
    for n, rows in enumerate(np.split(rng.permutation(30), 3)):
        np.savez(f"{n}.npz", logits=rng.normal(size=(10, 4)), id=rows)
    labels = write_csv("labels.csv", ["id", "label"], [(n, n % 4) for n in range(30)])
    assert_same(2, "classify", "0.npz", "1.npz", "2.npz", "--labels", labels, "--errors")


def test_more_classes_add_no_traffic():
    sent = [
        report_on_ranks(
            3, "classify", *save_scores(np.random.default_rng(0), 3, "logits", False, n)
        )[1]
        for n in (10, 1000)
    ]
    assert sent[1] < 1.1 * sent[0]


def test_a_score_that_is_not_finite_is_found_in_its_row():
    files = save_scores(np.random.default_rng(1), 3, "logits", False)
    last = dict(np.load(files[-1]))
    last["logits"][-1, 2] = np.nan
    np.savez(files[-1], **last)
    with pytest.raises(AssertionError, match=r"row \[59\]: it holds nan"):
        report_on_ranks(3, "classify", *files)


@pytest.mark.parametrize("backend", ["numpy", "torch"])
@pytest.mark.parametrize("kind", ["Classification", "Box", "Mask"])
def test_accumulators(kind, backend):
    """The last rank has no batch, and the second repeats a sample."""
    if kind == "Classification":
        torch.manual_seed(0)
        sides, keywords = (torch.randn(9, 4).round(), torch.randint(4, (9,))), {}
    else:
        scenes = loose_scenes(3, images=9, masks=kind == "Mask")
        sides = per_image(*scenes, masks=kind == "Mask")
        keywords = {"box_format": "xywh"} if kind == "Box" else {}

    def filled(rows):
        make = getattr(evalkit, f"{kind}Accumulator")
        accumulator = make(backend=backend, errors=True, intervals=True, resamples=100, **keywords)
        for row in rows:
            accumulator.update(sides[0][row : row + 1], sides[1][row : row + 1], [row])
        return accumulator

    def on_one(ranks):
        accumulator = filled([[0, 2, 4, 6, 8], [1, 3, 5, 7, 0], []][ranks.rank])
        with patch.object(accumulator, "_ranks", lambda: ranks):
            return accumulator.compute().to_dict()

    due = filled([0, 2, 4, 6, 8]).merge(filled([1, 3, 5, 7, 0])).compute().to_dict()
    assert on_ranks(3, on_one) == [due] * 3


def test_all_ranks_go_to_the_cpu_when_one_gpu_fails():
    def work(runtime):
        if runtime.gpu and runtime.ranks.rank == 1:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return runtime.ranks.gather("devices", runtime.device), runtime.gpu_failure.problem

    def on_one(ranks):
        return with_cpu_fallback(work, Runtime(ranks=ranks, default_device=f"cuda:{ranks.rank}"))

    assert on_ranks(3, on_one) == [(["cpu"] * 3, "cuda:1 ran out of memory")] * 3


def test_the_gallery_gets_each_image_from_its_owner():
    arguments = (
        "segment",
        SAMPLES / "coco.json",
        SAMPLES / "dets.json",
        "--images",
        SAMPLES / "street",
    )
    report(*arguments, "-o", "one.html")
    report_on_ranks(2, *arguments, "-o", "two.html")
    assert Path("one.html").read_text() == Path("two.html").read_text()


@pytest.mark.parametrize("shape", [(2,), (7, 143), (1, 1000)])
def test_a_total_is_the_sum_of_the_ranks_arrays(shape):
    counts = np.random.default_rng(0).integers(0, 1000, (3, *shape))
    for total in on_ranks(3, lambda ranks: ranks.total("counts", counts[ranks.rank].T)):
        np.testing.assert_array_equal(total, counts.sum(0).T, strict=True)
