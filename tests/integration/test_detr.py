"""The manual's DETR, with its published weights, against pycocotools.

The photographs come with matplotlib and scikit-learn. Their boxes are rough, and model-labelled.
"""

import importlib.util
import json
import re
from pathlib import Path

import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from matplotlib.cbook import get_sample_data
from PIL import Image
from predicted import predict
from safetensors.torch import load_file, save_file
from sklearn.datasets import load_sample_image
from torch.utils.data import DataLoader

from commands import manual_example
from scenes import coco_numbers, oracle

NAME = "facebook/detr-resnet-50"
PERSON, BOAT, TIE, PLANT = 1, 9, 32, 64
# For each image: class, xywh box, and whether it is a crowd.
OBJECTS = [
    [(PERSON, [10, 20, 500, 575], 0), (TIE, [225, 385, 70, 120], 0)],
    [(PERSON, [60, 280, 260, 140], 1), (BOAT, [430, 270, 25, 12], 0)],
    [(PLANT, [165, 85, 285, 290], 0)],
    [(PERSON, [5, 10, 250, 270], 0)],
]
TIMM_TO_TRANSFORMERS = {
    r"model\.conv1": "model.embedder.embedder.convolution",
    r"model\.bn1": "model.embedder.embedder.normalization",
    r"downsample\.0": "shortcut.convolution",
    r"downsample\.1": "shortcut.normalization",
    r"layer(\d)\.": lambda found: f"encoder.stages.{int(found[1]) - 1}.layers.",
    r"conv(\d)": lambda found: f"layer.{int(found[1]) - 1}.convolution",
    r"bn(\d)": lambda found: f"layer.{int(found[1]) - 1}.normalization",
}


def save_without_timm(processor):
    """The same weights on transformers' own ResNet, in a folder that has the model's name.

    timm needs torchvision, which does not import beside the pinned torch.
    """
    weights = {}
    for key, value in load_file(hf_hub_download(NAME, "model.safetensors")).items():
        for old, new in TIMM_TO_TRANSFORMERS.items() if "backbone" in key else ():
            key = re.sub(old, new, key)
        weights[key] = value
    backbone = transformers.ResNetConfig(out_indices=[1, 2, 3, 4])
    transformers.DetrConfig.from_pretrained(NAME, backbone_config=backbone).save_pretrained(NAME)
    processor.save_pretrained(NAME)
    save_file(weights, Path(NAME, "model.safetensors"))


def photographs():
    portrait = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))
    others = (Image.fromarray(load_sample_image(name)) for name in ("china.jpg", "flower.jpg"))
    return [portrait, *others, portrait.resize((256, 300))]


def target_of(image_id, image):
    labels, boxes, crowds = map(torch.tensor, zip(*OBJECTS[image_id], strict=True))
    return {
        "image_id": image_id,
        "size": (image.height, image.width),
        "boxes": torch.cat([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], 1),
        "labels": labels,
        "iscrowd": crowds,
    }


def coco_truth():
    records = [
        {"image_id": image, "category_id": c, "bbox": b, "area": b[2] * b[3], "iscrowd": crowd}
        for image, objects in enumerate(OBJECTS)
        for c, b, crowd in objects
    ]
    return {
        "images": [{"id": n} for n in range(len(OBJECTS))],
        "categories": [{"id": n} for n in range(91)],
        "annotations": [record | {"id": n} for n, record in enumerate(records, 1)],
    }


@torch.no_grad()
def coco_results(model, loader):
    """Decoded here, without the processor's help."""
    for inputs, targets in loader:
        output = model(**inputs)
        for target, logits, boxes in zip(targets, output.logits, output.pred_boxes, strict=True):
            height, width = target["size"]
            scores, labels = logits.softmax(1)[:, :-1].max(1)
            for score, label, (x, y, w, h) in zip(scores, labels, boxes.tolist(), strict=True):
                yield {
                    "image_id": target["image_id"],
                    "category_id": int(label),
                    "bbox": [(x - w / 2) * width, (y - h / 2) * height, w * width, h * height],
                    "score": float(score),
                }


@pytest.mark.usefixtures("folder")
def test_the_manuals_detr_equals_pycocotools():
    size = {"shortest_edge": 400, "longest_edge": 640}  # half the usual, to be quick
    processor = transformers.AutoImageProcessor.from_pretrained(NAME, size=size)
    if not importlib.util.find_spec("timm"):
        save_without_timm(processor)

    def collate(batch):
        images, targets = zip(*batch, strict=True)
        return processor(list(images), return_tensors="pt"), targets

    dataset = [(image, target_of(n, image)) for n, image in enumerate(photographs())]
    loader = DataLoader(dataset, 2, collate_fn=collate)
    example = manual_example("frameworks.md", NAME, loader=loader)
    report = example["report"]
    due = coco_numbers(oracle(coco_truth(), list(coco_results(example["model"], loader))))
    assert {name: report[name] for name in due} == pytest.approx(due, abs=1e-9)
    assert report["ap_50/person"] > 0.9  # so the weights are the trained ones
    assert 0.1 < report["map"] < 0.9


@pytest.mark.usefixtures("folder")
def test_predict_equals_the_pipeline():
    size = {"shortest_edge": 320, "longest_edge": 480}
    processor = transformers.AutoImageProcessor.from_pretrained(NAME, size=size)
    save_without_timm(processor)
    Path("val").mkdir()
    photographs()[3].save("val/portrait.png")
    predict(NAME, "val", "-o", "p.json")
    saved = json.loads(Path("p.json").read_text())
    name_of = {category["id"]: category["name"] for category in saved["categories"]}

    expected = transformers.pipeline("object-detection", NAME)("val/portrait.png", threshold=0)
    assert len(expected) == 100  # however low their scores
    assert max(expected, key=lambda detection: detection["score"])["label"] in ("person", "tie")
    for record, detection in zip(saved["annotations"], expected, strict=True):
        x, y, width, height = record["bbox"]
        corners = [x, y, x + width, y + height]
        assert corners == pytest.approx(list(detection["box"].values()), abs=1.1)  # it truncates
        assert record["score"] == pytest.approx(detection["score"], abs=1e-4)
        assert name_of[record["category_id"]].startswith(detection["label"])
