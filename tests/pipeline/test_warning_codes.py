"""Every warning code is listed and tested. Here are those that no other test raises."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest
from expectations import expected_texts

from commands import ROOT, as_written, refusal, report, suspects, warnings, write_csv, write_json
from evalkit.tasks.speed import evaluate as speed
from evalkit.tasks.speed.timing import Timing
from evalkit.warning_codes import CODES
from scenes import one_image, save

pytestmark = pytest.mark.usefixtures("folder")
BOX = [10, 10, 40, 40]
LABELS = np.arange(12) % 3


def texts_in(paths):
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_text())))
    return {node.value for node in nodes if isinstance(node, ast.Constant)}


def test_each_code_is_listed_and_tested():
    sources = [p for p in (ROOT / "evalkit").rglob("*.py") if p.name != "warning_codes.py"]
    raised = {
        code for p in sources for code in re.findall(r'make_warning\(\s*"(\w+)"', p.read_text())
    }
    assert raised <= set(CODES) <= texts_in(sources)
    tests = (path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert set(CODES).difference(*map(expected_texts, tests)) == set()


@pytest.mark.parametrize(
    ("source", "counts"),
    [
        ("assert 'code' in warnings(run())", True),
        ("assert '--allow code' in refusal()", True),
        ("pytest.raises(InputError, match='code')", True),
        ("CASES = ['code']\npytest.mark.parametrize('due', CASES)", True),
        ("assert 'code' not in warnings(run())", False),
        ("assert not warnings(run()).get('code')", False),
        ("assert run('--allow', 'code') == run(allow='code')", False),
        ("pytest.mark.parametrize('flags', [['--allow', 'code'], '--allow code'])", False),
        ("unused = 'code'", False),
    ],
)
def test_only_a_code_that_a_test_expects_counts_as_tested(source, counts):
    assert ("code" in expected_texts(source)) == counts


def arrays(task, first, second, *flags):
    np.save("first.npy", first)
    np.save("second.npy", second)
    return as_written(task, "first.npy", "second.npy", *flags)


def boxes(score=0.9, *flags, **fields):
    truth, detections = one_image([(1, BOX)], [(1, BOX, score)])
    truth["annotations"][0] |= fields
    truth["annotations"][0] = {k: v for k, v in truth["annotations"][0].items() if v is not None}
    return report("detect", *save(truth, detections), *flags)


def test_scores_that_are_decisions_or_whole_numbers():
    assert "hard_scores" in warnings(arrays("classify", np.eye(3)[LABELS], LABELS))
    top_three = (LABELS[:, None] + np.arange(3)) % 3
    assert "integer_scores" in suspects(arrays("classify", top_three, LABELS))


def test_a_first_word_that_may_be_a_header():
    for name in ("first.txt", "second.txt"):
        Path(name).write_text("animal\ncat\ndog\ncat\n")
    assert "possible_header" in warnings(report("classify", "first.txt", "second.txt"))
    Path("first.txt").write_text("guess\ncat\ndog\ncat\n")
    assert "--allow possible_header" in refusal("classify", "first.txt", "second.txt")


def test_a_shuffled_index_beside_labels_without_ids():
    preds = write_csv("preds.csv", ["", "prediction"], zip(range(11, -1, -1), LABELS, strict=True))
    labels = write_csv("labels.csv", ["label"], LABELS[:, None])
    assert "shuffled_index" in warnings(report("classify", preds, labels))
    write_csv(labels, ["label"], LABELS[::-1, None])
    assert "--allow shuffled_index" in refusal("classify", preds, labels)


def test_columns_without_a_name_in_common():
    cells = np.eye(3, dtype=int)[LABELS]
    preds = write_csv("preds.csv", ["a", "b", "c"], cells * 0.7 + 0.1)
    labels = write_csv("labels.csv", ["u", "v", "w"], cells)
    assert "names_differ" in suspects(as_written("classify", preds, labels))


def test_a_column_of_slices_with_too_many_values():
    rows = [(n, n % 2, n / 7) for n in range(120)]
    slices = write_csv("slices.csv", ["row", "camera", "brightness"], rows)
    document = arrays("classify", LABELS.repeat(10), LABELS.repeat(10), "--slices", slices)
    assert "brightness" in warnings(document)["slice_column_left_out"]


def test_odd_scores_and_areas():
    assert not warnings(boxes())
    assert "score_range" in warnings(boxes(90))
    assert "zero_areas" in warnings(boxes(area=0))
    assert boxes(area=0)["metrics"] == boxes()["metrics"]
    unusable = {"size": [1, 1], "counts": [5]}
    assert "area_from_boxes" in warnings(boxes(area=None, segmentation=unusable))


def test_labelled_keypoints_that_are_not_counted():
    truth, detections = one_image([(1, BOX)], [(1, BOX, 0.9)])
    for record in (*truth["annotations"], *detections):
        record |= {"keypoints": [20, 20, 2] * 17, "num_keypoints": 0}
    document = as_written("detect", *save(truth, detections), "--keypoints")
    assert "keypoints_not_counted" in suspects(document)


def test_a_list_without_image_ids():
    truth = save(*one_image([(1, BOX)], []))[0]
    preds = write_json("list.json", [{"boxes": [[10, 10, 50, 50]], "labels": [1], "scores": [1]}])
    assert "joined_by_order" in warnings(report("detect", truth, preds))


def test_images_that_were_skipped_on_request():
    truth, detections = one_image([(1, BOX)], [(1, BOX, 0.9)] * 2)
    detections[1]["image_id"] = 2
    document = report("detect", *save(truth, detections), "--skip-unknown-images", "--strict")
    assert "unknown_images" in warnings(document)


def test_yolo_labels_without_images():
    for side, score in (("labels", ""), ("predicted", " 0.9")):
        Path(side).mkdir()
        Path(side, "a.txt").write_text(f"0 0.5 0.5 0.2 0.2{score}\n")
    assert "no_image_sizes" in warnings(report("detect", "labels", "predicted"))


def test_grey_levels_and_void_that_were_scored():
    truth = np.repeat([0, 255], 512).reshape(1, 32, 32)
    soft = abs(truth - np.resize([0] * 112 + [*range(16)], truth.shape))
    assert "soft_masks" in warnings(arrays("segment", truth, soft))
    truth = np.resize([0, 1, 2, 3, 255], (1, 5, 5))
    document = arrays("segment", truth, truth % 255, "--ignore-index", "3")
    assert "void_scored" in warnings(document)
    assert document["counts"]["ignored"] == 10


@pytest.mark.parametrize(
    ("seconds", "code"), [([1, 1], "few_iterations"), ([1, 3] * 5, "noisy_timing")]
)
def test_timings_that_cannot_be_trusted(seconds, code, monkeypatch):
    monkeypatch.setattr(speed, "time_calls", lambda *_, **__: Timing(1, 0, 0, np.array(seconds)))
    assert code in warnings(report("speed", ROOT / "sample_data" / "model.py", "--batch-size", 1))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_model_whose_operators_cannot_be_counted():
    import torch

    import evalkit

    frozen = torch.jit.freeze(torch.jit.script(torch.nn.Linear(4, 2).eval()))
    result = evalkit.speed(frozen, input_shape=(1, 4), warmup=0, iterations=5)
    assert "counting_failed" in suspects(result.to_dict())
