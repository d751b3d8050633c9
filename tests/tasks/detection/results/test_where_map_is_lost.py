"""A detector's advice names the cause that really costs most."""

import pytest

from commands import report, table
from scenes import oracle, random_scenes, save

pytestmark = pytest.mark.usefixtures("folder")


def scene(detections_of):
    """Twenty images with one object each, of two classes in turn."""
    objects = [
        {"id": n + 1, "image_id": n, "category_id": n % 2, "bbox": [0, 0, 100, 100]}
        for n in range(20)
    ]
    truth = {
        "images": [{"id": n} for n in range(20)],
        "categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}],
        "annotations": objects,
    }
    detections = [
        {"image_id": n, "category_id": label % 2, "bbox": box, "score": score}
        for n in range(20)
        for label, box, score in detections_of(n)
    ]
    return save(truth, detections)


EXACT = [0, 0, 100, 100]
ELSEWHERE = [200, 200, 50, 50]


@pytest.mark.parametrize(
    ("detections_of", "said"),
    [
        # IoU 0.62 passes three of the ten thresholds.
        (lambda n: [(n, [0, 0, 100, 62], 0.9)], "0.700, comes from loose boxes"),
        (lambda n: [(n, EXACT, 0.5), (n, ELSEWHERE, 0.9)], "0.500, comes from false positives"),
        (lambda n: [(n, EXACT, 0.6)] * (n < 10), "score 0.001, since none is under 0.6."),
        (lambda n: [(n, EXACT, 0.9) if n < 10 else (n, ELSEWHERE, 0.001)], "train on more"),
        (lambda n: [(n, EXACT, 0.9) if n < 12 else (n + 1, EXACT, 0.5)], "taken for another class"),
    ],
)
def test_each_cause_is_named(detections_of, said):
    assert said in report("detect", *scene(detections_of))["advice"]


def test_a_perfect_detector_gets_no_advice():
    assert report("detect", *scene(lambda n: [(n, EXACT, 0.9)]))["advice"] == ""


@pytest.mark.parametrize("seed", range(3))
def test_the_loss_is_the_largest_by_pycocotools(seed):
    truth, detections = random_scenes(seed)
    result = oracle(truth, detections).eval
    has_objects = result["recall"][0, :, 0, -1] >= 0
    aps = result["precision"][:, :, has_objects, 0, -1].mean(axis=1)
    reachable = result["recall"][0, has_objects, 0, -1].clip(min=aps[0]).mean()
    largest = max(aps[0].mean() - aps.mean(), reachable - aps[0].mean(), 1 - reachable)
    assert f" {largest:.3f}, " in report("detect", *save(truth, detections))["advice"]


def test_the_errors_explain_their_missed_and_do_not_contradict_the_advice():
    def detections_of(n):
        score = 0.9 if n < 15 else 0.1
        return [(n, [0, 0, 100, 62], score)] * (n < 19)

    document = report("detect", *scene(detections_of), "--errors")
    note = table(document, "errors")["note"]
    assert document["metrics"]["fn"] == 5
    assert "FN is 5: the 1 missed, and 4 detected only below --conf" in note
    assert "Loose boxes" in note
    assert "The largest is" not in note
