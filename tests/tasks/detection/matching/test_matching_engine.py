"""The engine against pycocotools, across the whole precision and recall arrays."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalkit.compute.rates import ratio
from evalkit.compute.runtime import Runtime
from evalkit.options.values import ByClass
from evalkit.tasks.detection.evaluate import evaluate
from evalkit.tasks.detection.matching.outcomes import find_outcomes
from evalkit.tasks.detection.matching.precision_recall import RECALL_POINTS, pr_accumulator
from evalkit.tasks.detection.matching.weighted import MatchCache, WeightedMetrics
from evalkit.tasks.detection.results import metrics
from evalkit.tasks.detection.settings.options import MatchingOptions
from evalkit.tasks.detection.settings.ranges import AreaRange, threshold_range
from scenes import loaded, one_image, oracle, random_scenes, save

pytestmark = pytest.mark.usefixtures("folder")
seeds = st.integers(0, 2**32)
KINDS = ["bbox", "segm"]
VARIANTS = [
    MatchingOptions(),
    MatchingOptions(iou=(0.1, 1 / 3, 0.75, 1.0), max_dets=(2, 3)),
    MatchingOptions(class_agnostic=True, max_dets=(1, 5, 300)),
    MatchingOptions(area_ranges=(AreaRange("tiny", 0, 576), AreaRange("odd", 400, 2304))),
]


def outcomes_of(xp, truth, detections, options, kind="bbox"):
    model = loaded(*save(truth, detections), "masks" if kind == "segm" else "boxes", options)
    return model, find_outcomes(xp, model.data, model.geometry.similarity(model.data), options)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=40)
@given(seed=seeds, options=st.sampled_from(VARIANTS), block_size=st.sampled_from([7, 1 << 16]))
def test_whole_arrays_equal_pycocotools(xp, kind, seed, options, block_size):
    xp.block_size = block_size
    truth, detections = random_scenes(seed, masks=kind == "segm")
    due = oracle(
        truth,
        detections,
        kind,
        iouThrs=np.array(options.ap_thresholds),
        maxDets=options.caps,
        areaRng=[[size.low, size.high] for size in options.ranges],
        useCats=not options.class_agnostic,
    ).eval
    _, outcomes = outcomes_of(xp, truth, detections, options, kind)
    bits = [options.iou_thresholds.index(threshold) for threshold in options.ap_thresholds]
    for area in range(len(options.ranges)):
        widest = pr_accumulator(xp, outcomes, bits, area, options.caps[-1])
        for m, cap in enumerate(options.caps):
            precision = pr_accumulator(xp, outcomes, bits, area, cap).precision(RECALL_POINTS, None)
            recall = ratio(widest.found(cap, None), widest.support(None))
            for ours, theirs in ((precision.transpose(0, 2, 1), "precision"), (recall, "recall")):
                ours = np.nan_to_num(ours, nan=-1)
                np.testing.assert_allclose(ours, due[theirs][..., area, m], rtol=0, atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=40)
@given(seed=seeds, conf=st.sampled_from([0.0, 0.25, 0.6]))
def test_counts_equal_pycocotools_matches_and_the_matrix_agrees(xp, kind, seed, conf):
    truth, detections = random_scenes(seed, masks=kind == "segm")
    options = MatchingOptions(conf=ByClass(conf), iou=(0.75,))
    model, _ = outcomes_of(xp, truth, detections, options, kind)
    result = evaluate(xp, model, Runtime()).report
    matrix = np.zeros((len(result.classes) + 1,) * 2, int)
    for row, column, count in result.confusion.cells:
        matrix[row, column] = count
    images = [e for e in oracle(truth, detections, kind).evalImgs if e and e["aRng"] == [0, 1e10]]
    for n, row in enumerate(result.classes):
        tp = fp = objects = 0
        for image in (e for e in images if e["category_id"] == row["id"]):
            kept = (np.array(image["dtScores"]) >= conf) & ~image["dtIgnore"][0]
            tp += int((kept & (image["dtMatches"][0] > 0)).sum())
            fp += int((kept & (image["dtMatches"][0] == 0)).sum())
            objects += int((image["gtIgnore"] == 0).sum())
        assert (row["tp"], row["fp"], row["fn"]) == (tp, fp, objects - tp)
        assert (matrix[n, n], matrix[:, n].sum(), matrix[n].sum()) == (tp, tp + fp, objects)
    assert matrix[-1, -1] == 0


@settings(max_examples=20)
@given(seeds)
def test_a_weight_equals_repeating_the_image(xp, seed):
    truth, detections = random_scenes(seed)
    rng, options = np.random.default_rng(seed), MatchingOptions()
    for detection in detections:
        detection["score"] = rng.random()
    ids = sorted(image["id"] for image in truth["images"])
    weights = rng.integers(0, 4, len(ids)) + (np.arange(len(ids)) == 0)

    def repeated(records, key):
        return [
            r | {key: r[key] * 10 + n} for r in records for n in range(weights[ids.index(r[key])])
        ]

    def figures(truth, detections, weights):
        outcomes = outcomes_of(xp, truth, detections, options)[1]
        measured = WeightedMetrics(MatchCache(xp, outcomes, options), weights)
        return [float(f.compute(measured)) for f in metrics.overall_metrics(options)]

    larger = truth | {
        "images": repeated(truth["images"], "id"),
        "annotations": repeated(truth["annotations"], "image_id"),
    }
    due = figures(larger, repeated(detections, "image_id"), None)
    assert figures(truth, detections, weights) == pytest.approx(due, abs=1e-12, nan_ok=True)


def test_threshold_ranges_are_numpys_to_the_last_bit():
    assert threshold_range(0.5, 0.95) == tuple(np.linspace(0.5, 0.95, 10))
    assert threshold_range(0.1, 0.7, 0.1) == tuple(np.linspace(0.1, 0.7, 7))


@pytest.mark.parametrize("mirrored", [False, True])
def test_of_two_objects_with_the_same_overlap_the_later_is_matched(xp, mirrored):
    """The second detection fits only the right object, so its fate shows which one was taken."""
    left, middle, right = ([x, 0, 40, 40] for x in (0, 10, 20))
    objects = [(1, right), (1, left)] if mirrored else [(1, left), (1, right)]
    truth, detections = one_image(objects, [(1, middle, 0.9), (1, right, 0.8)], names=["cat"])
    options = MatchingOptions(iou=(0.5,))
    _, outcomes = outcomes_of(xp, truth, detections, options)
    found = pr_accumulator(xp, outcomes, [options.iou_thresholds.index(0.5)], 0, 100).found(
        100, None
    )
    due = oracle(truth, detections).eval["recall"][0, 0, 0, -1]
    assert found.item() == 2 * due == (2 if mirrored else 1)
