"""`predict` with detectors and segmenters: whatever the preprocessing, they land on the picture."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from predicted import (
    CLASSES,
    DETECTOR,
    SCENES,
    SEGMENTER,
    SQUEEZED,
    predict,
    write_model,
    write_scenes,
)

from commands import invoke, refusal, report
from evalkit.inference import label_maps

MAP_CLASSES = "classes = ['red', 'green', 'blue', 'background']\n"
TRUE_NAMES = "--names", "background,blue,green,red"
PADDED = """
def preprocess(image):
    tensor = to_tensor(image.reduce(2))
    return F.pad(tensor, (0, 80 - tensor.shape[2], 0, 80 - tensor.shape[1]))
"""
PREPARATIONS = {
    "none": ("", "--preprocess", "none"),
    "stretched": (SQUEEZED,),
    "letterbox": ("", "--preprocess", "letterbox=64,interpolation=nearest"),
    "padded": (PADDED,),
}


@pytest.fixture(autouse=True)
def _scenes(fresh_imports):
    write_scenes()


def strong_boxes(path="p.json"):
    records = json.loads(Path(path).read_text())["annotations"]
    return sorted(record["bbox"] for record in records if record["score"] > 0.5)


def true_boxes():
    return sorted(box for _, _, box in SCENES)


@pytest.mark.parametrize("preparation", PREPARATIONS)
def test_boxes_are_in_the_pictures_pixels(preparation):
    source, *flags = PREPARATIONS[preparation]
    following = predict(write_model(CLASSES, source, DETECTOR), "gt.json", *flags, "-o", "p.json")
    assert strong_boxes() == true_boxes()
    assert following == ["detect", "gt.json", "p.json"]
    assert report(*following, "--strict")["metrics"]["map"] == pytest.approx(1)


@pytest.mark.parametrize("pictures", ["gt.json", "data.yaml", "images"])
def test_any_list_of_the_pictures_fits_any_ground_truth(pictures):
    predict(write_model(CLASSES, SQUEEZED, DETECTOR), pictures, "-o", "p.json")
    for truth in ("gt.json", "data.yaml"):
        assert report("detect", truth, "p.json", "--strict")["metrics"]["map"] == pytest.approx(1)
    scores = [record["score"] for record in json.loads(Path("p.json").read_text())["annotations"]]
    assert sum(score < 0.01 for score in scores) == len(SCENES)


@pytest.mark.parametrize("preparation", ["none", "padded"])
def test_instance_masks(preparation):
    source, *flags = PREPARATIONS[preparation]
    model = write_model(CLASSES, source, DETECTOR, "MASKS = True\n")
    following = predict(model, "gt.json", *flags, "-o", "p.json")
    assert following[0] == "segment"
    assert report(*following)["metrics"]["map"] == pytest.approx(1)


@pytest.mark.parametrize(
    "step", ["image.crop((4, 4, 60, 60))", "image.transpose(0)", "image.transpose(1).reduce(2)"]
)
def test_a_crop_or_a_flip_cannot_be_undone(step):
    source = f"def preprocess(image): return to_tensor({step})\n"
    message = refusal("predict", write_model(source, DETECTOR), "images", "-o", "p.json")
    assert "postprocess(output, sizes)" in message


def test_postprocess_with_sizes_puts_the_boxes_back_itself():
    source = """
def preprocess(image): return to_tensor(image.transpose(0))
def postprocess(output, sizes):
    for objects, (_, width) in zip(output, sizes):
        objects["boxes"][:, [0, 2]] = width - objects["boxes"][:, [2, 0]]
    return output
"""
    predict(write_model(source, DETECTOR), "images", "-o", "p.json")
    assert strong_boxes() == true_boxes()


def test_keypoints_and_corners_are_scaled_like_the_boxes():
    source = """
def postprocess(output):
    for objects in output:
        objects["keypoints"] = objects["boxes"].reshape(-1, 2, 2)
        objects["corners"] = objects["boxes"][:, [0, 1, 2, 1, 2, 3, 0, 3]]
    return output
"""
    predict(write_model(SQUEEZED, source, DETECTOR), "images", "-o", "p.json")
    for record in json.loads(Path("p.json").read_text())["annotations"]:
        x, y, w, h = record["bbox"]
        assert record["keypoints"] == [x, y, 1, x + w, y + h, 1]
        assert record["poly"] == [x, y, x + w, y, x + w, y + h, x, y + h]


def test_a_detector_that_drops_its_weak_boxes_is_noted():
    source = """
def postprocess(output):
    return [{key: value[1:].repeat_interleave(5, 0) for key, value in o.items()} for o in output]
"""
    result = invoke("predict", write_model(SQUEEZED, source, DETECTOR), "images", "-o", "p.json")
    assert "No object has a score under 0.90" in " ".join(result.stderr.split())


def test_a_name_that_the_model_has_twice_still_joins():
    """Roboflow's parent category, which a fine-tuned model keeps, can be named like a class."""
    model = write_model(SQUEEZED, DETECTOR)
    following = predict(model, "gt.json", "--names", "red,green,blue,red", "-o", "p.json")
    assert report(*following)["metrics"]["map"] == pytest.approx(1)


def test_diff_reads_both_kinds_of_file():
    for network, ending in ((DETECTOR, ".json"), (SEGMENTER, "")):
        model = write_model(MAP_CLASSES, network)
        predict(model, "gt.json", "--preprocess", "none", "-o", f"a{ending}")
        predict(model, "images", "--preprocess", "resize=32x32", "-o", f"b{ending}")
        document = report("diff", f"a{ending}", f"b{ending}")
        assert document["metrics"]["agreement"] > 0.99
        assert "green" in [row["name"] for row in document["classes"]]
        assert len(document["settings"]["predicted_by"]) == 2


def test_a_sixteen_bit_picture_is_measured_with_its_like():
    pixels = np.zeros((16, 32), np.uint16)
    pixels[4:12, 8:16] = 3000
    Image.fromarray(pixels).save("scan.png")
    source = """
def preprocess(image): return np.array(image)[None, ::2, ::2].clip(1000, 3000) / 1000 - 2
model = nn.Identity()
"""
    predict(write_model(source), "scan.png", "-o", "maps")
    assert np.mean(np.array(Image.open("maps/scan.png")) == (pixels > 0)) > 0.99


def test_a_class_without_a_name_is_refused():
    model = write_model(SQUEEZED, DETECTOR)
    message = refusal("predict", model, "images", "--names", "red,green", "-o", "p.json")
    assert "images/2.png has the class 2" in message


@pytest.mark.parametrize("preparation", PREPARATIONS)
def test_label_maps_have_the_pictures_size_and_join_by_name(preparation):
    source, *flags = PREPARATIONS[preparation]
    following = predict(write_model(MAP_CLASSES, source, SEGMENTER), "images", *flags, "-o", "maps")
    assert following == ["segment", "TRUTH", "maps"]
    document = report("segment", "truth", "maps", *TRUE_NAMES, "--strict")
    assert document["metrics"]["miou"] > 0.99  # scaling rounds the corners
    assert document["settings"]["predicted_by"][0]["model"] == "Net"


def test_scores_scaled_a_class_at_a_time_give_the_same_maps(monkeypatch):
    model = write_model(SQUEEZED, SEGMENTER)
    predict(model, "images", "-o", "whole")
    monkeypatch.setattr(label_maps, "MOST_VALUES", 1)
    predict(model, "images", "-o", "parts")
    for name in ("0.png", "2.png"):
        assert Path("parts", name).read_bytes() == Path("whole", name).read_bytes()


@pytest.mark.parametrize(
    "output",
    [
        "x.sum(1, True) - 0.25",
        "1.5 * x.amax(1)",
        "x.any(1).long()",
        "{'out': x.sum(1, True) - 0.25}",
    ],
)
def test_a_map_of_one_class_takes_the_models_names(output):
    for path in Path("truth").iterdir():
        Image.fromarray(np.where(np.array(Image.open(path)), 255, 0).astype(np.uint8)).save(path)
    source = f"class Net(nn.Module):\n    def forward(self, x): return ({output})\n"
    flags = "--preprocess", "none", "--names", "floor,paint", "-o", "maps"
    predict(write_model(source), "images", *flags)
    document = report("segment", "truth", "maps")
    assert {row["name"]: row["iou"] for row in document["classes"]} == {"floor": 1, "paint": 1}


def test_a_map_that_lacks_the_edges_of_its_input_is_refused():
    source = "class Net(nn.Module):\n    def forward(self, x): return x[..., 4:-4, 4:-4]\n"
    message = refusal("predict", write_model(SQUEEZED, source), "images", "-o", "maps")
    assert "(3, 24, 24)" in message
