"""`predict` with pretrained models, against their libraries' own pipelines.

timm and Ultralytics need torchvision, so their tests run only where that imports.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from photographs import write_photographs
from PIL import Image
from predicted import predict, saved_scores

from commands import refusal

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("ignore")]
RESNET = "microsoft/resnet-18"
VIT = "google/vit-base-patch16-224"
TIMM_RESNET = "timm/resnet18.a1_in1k"


def download(name):
    """Fetch a model first, so that a hub which does not serve it skips the test."""
    try:
        snapshot_download(name, allow_patterns=["*.json", "*.safetensors"])
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {type(error).__name__}")


def saved_boxes(path):
    """The corners of each box in a detector's file."""
    records = json.loads(Path(path).read_text())["annotations"]
    boxes = np.array([record["bbox"] for record in records])
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


@pytest.mark.parametrize("name", [RESNET, VIT])
def test_a_classifier_equals_the_pipeline(name):
    download(name)
    paths = write_photographs()
    predict(name, "val", "-o", "p.parquet")
    _, columns, scores = saved_scores("p.parquet")
    probabilities = torch.tensor(scores).softmax(1)
    rankings = transformers.pipeline("image-classification", name)(paths, top_k=1)
    for row, (best,) in zip(probabilities, rankings, strict=True):
        assert row[columns.index(f"score_{best['label']}")] == pytest.approx(
            best["score"], abs=1e-4
        )
        assert row.max() == pytest.approx(best["score"], abs=1e-4)


def test_an_export_takes_the_processor_beside_it_or_the_same_steps():
    download(RESNET)
    write_photographs()
    model = transformers.AutoModelForImageClassification.from_pretrained(RESNET).eval()
    model.config.save_pretrained("export")
    transformers.AutoImageProcessor.from_pretrained(RESNET).save_pretrained("export")
    torch.onnx.export(model, (torch.zeros(2, 3, 224, 224),), "export/model.onnx", dynamo=False)
    predict(RESNET, "val", "-o", "torch.parquet")
    predict("export/model.onnx", "val", "-o", "onnx.parquet")
    steps = "resize=256,crop=224,interpolation=bicubic,normalize=imagenet"
    predict("export/model.onnx", "val", "--preprocess", steps, "-o", "steps.parquet")

    _, columns, scores = saved_scores("torch.parquet")
    assert saved_scores("onnx.parquet")[1] == columns
    assert saved_scores("onnx.parquet")[2] == pytest.approx(scores, abs=1e-3)
    # The processor and torchvision round a crop's offset apart. The daisy's needs no rounding.
    assert saved_scores("steps.parquet")[2][0] == pytest.approx(scores[0], abs=1e-3)


def tiny_segformer():
    """With random weights, saved without its processor."""
    torch.manual_seed(0)
    config = transformers.SegformerConfig(
        depths=[1] * 4,
        hidden_sizes=[8] * 4,
        num_attention_heads=[1] * 4,
        decoder_hidden_size=8,
        id2label=dict(enumerate(["sky", "tree", "road"])),
        initializer_range=0.5,
    )
    transformers.SegformerForSemanticSegmentation(config).save_pretrained("segformer")
    return "segformer"


def test_a_segmenter_equals_the_pipeline():
    paths = write_photographs()
    folder = tiny_segformer()
    assert "--preprocess" in refusal("predict", folder, "val", "-o", "maps")
    Path(folder, "preprocessor_config.json").write_text(
        json.dumps({"image_processor_type": "SegformerImageProcessor", "size": 64})
    )
    predict(folder, "val", "-o", "maps")
    segmenter = transformers.pipeline("image-segmentation", folder)
    labels = np.array(Image.open(paths[0].replace("val", "maps")))
    segments = segmenter(paths[0], subtask="semantic")
    assert len(segments) > 1
    for segment in segments:
        label = ["sky", "tree", "road"].index(segment["label"])
        assert np.mean((labels == label) == (np.array(segment["mask"]) > 0)) > 0.999


def test_weights_that_transformers_would_make_up_are_refused():
    write_photographs()
    path = Path(tiny_segformer(), "config.json")
    config = json.loads(path.read_text()) | {"architectures": ["SegformerForImageClassification"]}
    path.write_text(json.dumps(config))
    assert "its weights lack classifier" in refusal(
        "predict", path.parent, "val", "-o", "p.parquet"
    )


def test_timm_equals_its_model_card():
    timm = pytest.importorskip("timm")
    download(TIMM_RESNET)
    model = timm.create_model(f"hf-hub:{TIMM_RESNET}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with torch.no_grad():
        expected = model(torch.stack([transform(Image.open(p)) for p in write_photographs()]))
    predict(TIMM_RESNET, "val", "-o", "p.parquet")
    _, columns, scores = saved_scores("p.parquet")
    assert scores == pytest.approx(expected.numpy(), abs=1e-4)
    assert columns[985] == "score_daisy"


def test_ultralytics_equals_its_predictor(monkeypatch):
    """The network has random weights. Its batch norms are fitted, or it would find nothing."""
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    monkeypatch.setenv("YOLO_CONFIG_DIR", os.getcwd())
    ultralytics = pytest.importorskip("ultralytics")
    torch.manual_seed(0)
    network = ultralytics.YOLO("yolo11n.yaml").model.train()
    for module in network.modules():
        module.momentum = 1.0
    network(torch.rand(2, 3, 128, 128))
    torch.save({"model": network.eval(), "train_args": {"imgsz": 128}}, "best.pt")
    paths = write_photographs()
    results = [ultralytics.YOLO("best.pt").predict(path, conf=0.001)[0] for path in paths]
    expected = torch.cat([result.boxes.xyxy for result in results]).numpy()
    predict("best.pt", "val", "--batch-size", 1, "-o", "p.json")
    assert len(expected)
    assert saved_boxes("p.json") == pytest.approx(expected, abs=0.01)
