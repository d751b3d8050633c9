"""YOLO's pose lines, against pycocotools on the same poses as COCO."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import evalkit
from commands import refusal, report, write_text
from scenes import HEIGHT, WIDTH, one_image, oracle, save

pytestmark = pytest.mark.usefixtures("folder")
SIZE, SIGMAS = np.array([400, 250]), [0.04, 0.06, 0.1, 0.08]
FILES = "detect", "data.yaml", "results", "--keypoints"


def poses(values=3, predicted_values=3, track_id=""):
    """Writes them as YOLO's files, and returns them as COCO's."""
    rng, objects, detections, lines = np.random.default_rng(0), [], [], {}
    Path("images/val").mkdir(parents=True)
    for n in range(24):
        centre, extent = rng.uniform(0.3, 0.7, 2), rng.uniform(0.1, 0.5, 2)
        points, seen = centre + rng.uniform(-0.5, 0.5, (4, 2)) * extent, rng.random((4, 1)) < 0.8
        guess, score = points + rng.normal(0, 0.012, (4, 2)), rng.random()
        true = np.hstack([points, 2 * seen]) if values == 3 else np.where(seen, points, -1)
        guessed = np.hstack([guess, rng.random((4, 1))])[:, :predicted_values]
        for folder, rest in (
            ("labels/val", true.ravel()),
            ("results", [*guessed.ravel(), score, track_id]),
        ):
            line = " ".join(map(str, [0, *centre, *extent, *rest]))
            lines.setdefault(f"{folder}/{n % 5}.txt", []).append(line)
        box = [*((centre - extent / 2) * SIZE), *(extent * SIZE)]
        record = {"image_id": n % 5, "category_id": 0, "bbox": box}
        in_pixels = [np.hstack([own * SIZE, 2 * seen]).ravel().tolist() for own in (points, guess)]
        objects.append(
            record
            | {"id": n + 1, "area": 0.53 * box[2] * box[3], "iscrowd": 0, "keypoints": in_pixels[0]}
            | {"num_keypoints": int(seen.sum())}
        )
        detections.append(record | {"keypoints": in_pixels[1], "score": score})
    for file, own in lines.items():
        write_text(file, "\n".join(own))
        Image.new("L", tuple(SIZE)).save(f"images/val/{Path(file).stem}.png")
    write_text(
        "data.yaml",
        f"val: images/val\nnames: [gauge]\nkpt_shape: [4, {values}]\nkpt_oks_sigmas: {SIGMAS}",
    )
    images = [{"id": n, "file_name": f"{n}.png", "width": 400, "height": 250} for n in range(5)]
    categories = [{"id": 0, "name": "gauge"}]
    return {
        "info": {},
        "images": images,
        "categories": categories,
        "annotations": objects,
    }, detections


def due(truth, detections, sigmas=SIGMAS):
    stats = oracle(truth, detections, "keypoints", kpt_oks_sigmas=np.array(sigmas)).stats
    return pytest.approx(stats[[0, 3, 4, 5]].tolist(), abs=1e-12)


def figures(metrics):
    return [metrics[name] for name in ("map", "map_medium", "map_large", "mar_20")]


@pytest.mark.parametrize("form", [(3, 3), (2, 2), (2, 3), (3, 2), (3, 3, 7)])
def test_pose_lines(form):
    expected = due(*poses(*form))
    assert figures(report(*FILES, "--errors")["metrics"]) == expected


def test_pose_lines_against_coco():
    truth, detections = poses(3, 2)
    found = evalkit.detect(save(truth, detections)[0], "results", keypoints=True, sigmas=SIGMAS)
    assert figures(found.metrics) == due(truth, detections)


def test_a_custom_skeleton_needs_its_sigmas():
    truth, detections = poses()
    assert figures(report(*FILES, "--sigmas", 0.05)["metrics"]) == due(
        truth, detections, [0.05] * 4
    )
    write_text("data.yaml", "val: images/val\nnames: [gauge]\nkpt_shape: [4, 3]")
    assert "kpt_oks_sigmas" in refusal(*FILES)
    write_text("data.yaml", "val: images/val\nnames: [gauge]")
    assert "kpt_shape" in refusal(*FILES)


def test_predictions_without_points_are_refused():
    poses()
    write_text("results/0.txt", "0 0.5 0.5 0.2 0.2 0.9")
    assert "12 numbers for its keypoints" in refusal(*FILES)


def test_the_accumulator():
    truth, detections = poses()
    accumulator = evalkit.BoxAccumulator(keypoints=True, sigmas=SIGMAS, box_format="xywh")

    def entry(records, image, **columns):
        own = [record for record in records if record["image_id"] == image]
        columns |= {"boxes": "bbox", "labels": "category_id", "keypoints": "keypoints"}
        found = {name: np.array([record[key] for record in own]) for name, key in columns.items()}
        return found | {"keypoints": found["keypoints"].reshape(-1, 4, 3)}

    for n in range(5):
        accumulator.update(
            [entry(detections, n, scores="score")], [entry(truth["annotations"], n, area="area")]
        )
    assert figures(accumulator.compute().metrics) == due(truth, detections)


def test_points_in_fractions_are_suspected():
    truth, detections = poses()
    small = [own | {"keypoints": (np.array(own["keypoints"]) / 400).tolist()} for own in detections]
    assert "keypoints.xy" in refusal(
        "detect", *save(truth, small), "--keypoints", "--sigmas", 0.1, "--strict"
    )


@pytest.mark.parametrize("values", [2, 3])
@pytest.mark.parametrize("extent", [(0.1, 0.3), (0.5, 0.9)])
def test_predicted_poses_give_their_boxes_against_coco_boxes(values, extent):
    """Large boxes, and unseen points that lie anywhere, must not make polygons of them."""
    rng = np.random.default_rng(1)
    objects, lines = [], []
    for _ in range(6):
        size = rng.uniform(*extent, 2)
        centre = rng.uniform(size / 2, 1 - size / 2)
        points = np.hstack([centre + rng.uniform(-0.45, 0.45, (12, 2)) * size, np.ones((12, 1))])
        if values == 3:
            points[:5] = np.hstack([rng.random((5, 2)), np.full((5, 1), 0.02)])
        lines.append(" ".join(map(str, [0, *centre, *size, *points[:, :values].ravel(), 0.9])))
        objects.append(
            (1, (np.hstack([centre - size / 2, size]) * [WIDTH, HEIGHT, WIDTH, HEIGHT]).tolist())
        )
    truth, _ = save(*one_image(objects, [], names=["person"]))
    write_text("results/a.txt", "\n".join(lines))
    assert report("detect", truth, "results")["metrics"]["map"] == pytest.approx(1)
