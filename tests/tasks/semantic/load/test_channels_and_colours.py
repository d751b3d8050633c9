"""Label maps as Keras, MONAI, OpenCV and image editors save them."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import jaccard_score

import evalkit
from commands import advice, as_written, refusal, report, warnings, write_text

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(0)
TRUE = RNG.integers(0, 3, (3, 4, 5)).repeat(8, 1).repeat(8, 2).astype(np.uint8)
LOGITS = RNG.normal(size=(*TRUE.shape, 3)) + 2 * np.eye(3)[TRUE]  # the classes are last
MASK, CHANCE = TRUE > 0, 1 / (1 + np.exp(LOGITS[..., 0] - 1))


def mean_iou(true, predicted):
    return pytest.approx(jaccard_score(true.ravel(), predicted.ravel(), average="macro"))


def found(*args):
    return report("segment", *args, "--strict")["metrics"]["miou"]


def saved(name, images, suffix="png"):
    Path(name).mkdir(exist_ok=True)
    for number, values in enumerate(images):
        path = f"{name}/{number}.{suffix}"
        np.save(path, values) if suffix == "npy" else Image.fromarray(values).save(path)
    return name


@pytest.mark.parametrize("scores", [LOGITS, np.moveaxis(LOGITS, -1, 1)])
@pytest.mark.parametrize(
    "true", [TRUE, TRUE[..., None], np.eye(3)[TRUE], np.moveaxis(np.eye(3)[TRUE], -1, 1)]
)
def test_the_axis_of_the_classes(true, scores):
    due = mean_iou(TRUE, LOGITS.argmax(-1))
    assert evalkit.segment(true, scores).metrics["miou"] == due
    assert found(saved("truth", true, "npy"), saved("pred", scores, "npy")) == due
    accumulator = evalkit.LabelMapAccumulator(backend="torch")
    accumulator.update(torch.tensor(scores), torch.tensor(true))
    assert accumulator.compute().metrics["miou"] == due


def test_channels_that_are_not_one_hot():
    with pytest.raises(evalkit.InputError, match="channel for the background"):
        evalkit.segment(np.eye(3)[TRUE][..., 1:], LOGITS)


@pytest.mark.parametrize(
    ("predicted", "suffix"),
    [
        (CHANCE, "npy"),
        (np.log(CHANCE / (1 - CHANCE)), "npy"),
        (CHANCE.astype(np.float32), "tif"),
        (np.where(CHANCE >= 0.3, CHANCE * 170 + 85, CHANCE * 250).astype(np.uint8), "png"),
        (np.where(CHANCE >= 0.3, 50_000, 9_000).astype(np.uint16), "png"),
    ],
)
@pytest.mark.parametrize(("white", "kind"), [(1, "png"), (255, "png"), (255, "jpg")])
def test_soft_masks(predicted, suffix, white, kind):
    folders = saved("truth", MASK.astype(np.uint8) * white, kind), saved("pred", predicted, suffix)
    assert found(*folders, "--threshold", 0.3) == mean_iou(MASK, CHANCE >= 0.3)


def test_soft_and_jpeg_masks_are_cut_at_half_of_white():
    grey, hard = (CHANCE * 255).astype(np.uint8), MASK.astype(np.uint8) * 255
    folders = saved("truth", hard), saved("pred", grey)
    flag = advice(warnings(report("segment", *folders))["soft_masks"], "--threshold")
    assert found(*folders) == found(*folders, *flag) == mean_iou(MASK, grey >= 128)
    assert found(saved("jpeg", hard, "jpg"), saved("png", hard)) == 1
    assert "not grey levels" in refusal("segment", saved("labels", TRUE), "pred", *flag)


def test_files_of_another_type_are_reported():
    for name in (saved("truth", TRUE), saved("pred", TRUE)):
        saved(name, TRUE, "jpg")  # photographs beside their masks
    assert found("truth", "pred") == 1
    Path("truth/0.jpg").rename("truth/7.jpg")
    assert "7.jpg" in warnings(as_written("segment", "truth", "pred"))["unused_files"]


@pytest.mark.parametrize(
    "text",
    [
        "ID;Name;R;G;B\n2;sky;9;9;200\n0;ground;0;0;0\n1;road 2;90;9;9",
        "Colours\n\nred,green,blue,alpha,class\n0,0,0,255,ground\n90,9,9,255,road "
        "2\n9,9,200,255,sky",
        "name,hex,index\nsky,#0909c8,2\nroad 2,#5a0909,1\nground,#000000,0",
        "2 sky 9 9 200\n0 ground 0 0 0\n1 road 2 90 9 9",
        "ground 0 0 0 255\nroad 2 90 9 9 255\nsky 9 9 200 255",
        "# label:color_rgb:parts:actions\nground:0,0,0::\nroad 2:90,9,9::\nsky:9,9,200::",
    ],
)
def test_colour_tables(text):
    colours, predicted = np.array([[0, 0, 0], [90, 9, 9], [9, 9, 200]], np.uint8), LOGITS.argmax(-1)
    folders = saved("truth", colours[TRUE]), saved("pred", predicted.astype(np.uint8))
    document = report("segment", *folders, "--colors", write_text("colours.csv", text))
    assert document["metrics"]["miou"] == mean_iou(TRUE, predicted)
    assert [row["name"] for row in document["classes"]] == ["ground", "road 2", "sky"]


def test_arrays_that_are_no_scores():
    colours, predicted = np.array([[0, 0, 0], [90, 9, 9], [9, 9, 200]], np.uint8), LOGITS.argmax(-1)
    folders = saved("truth", TRUE), saved("pred", colours[predicted], "npy")
    assert "--colors" in refusal("segment", *folders)
    table = write_text("colours.txt", "a 0 0 0\nb 90 9 9\nc 9 9 200")
    assert found(*folders, "--colors", table) == mean_iou(TRUE, predicted)
    assert "--scores raw" in refusal("segment", "truth", saved("grey", CHANCE * 255, "npy"))


def test_grey_levels_as_classes():
    folders = saved("truth", TRUE * 127), saved("pred", LOGITS.argmax(-1).astype(np.uint8))
    flag = advice(warnings(as_written("segment", *folders))["class_numbering"], "--class-map")
    assert found(*folders, *flag) == mean_iou(TRUE, LOGITS.argmax(-1))
