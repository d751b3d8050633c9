"""The guides, with the real libraries. Ultralytics needs torchvision, so a mock stands in."""

import json
import re
import shlex
import shutil
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image
from sklearn import metrics
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from torch import nn

import evalkit
from commands import ROOT, SAMPLES, manual_example, report, suspects

GUIDES = (ROOT / "docs/guides.md").read_text()
STREET = json.loads((SAMPLES / "coco.json").read_text())
pytestmark = pytest.mark.usefixtures("folder")


def example(containing, **names):
    return manual_example("guides.md", containing, **names)


def command(containing):
    """The report of the guides' command with this text, which must raise no suspicion."""
    (line,) = {c for c in re.findall(r"^evalkit (.*)", GUIDES, re.MULTILINE) if containing in c}
    document = report(*shlex.split(line))
    assert suspects(document) == set()
    return document


def sample_map():
    return pytest.approx(evalkit.detect(SAMPLES / "coco.json", SAMPLES / "dets.json")["map"])


@pytest.mark.parametrize(("count", "answer"), [(1, "mAP is 1.000"), (0, "mAP is 0.000")])
def test_the_ultralytics_callback(count, answer, capsys):
    """The record is one of `DetectionValidator.pred_to_json`. An early epoch may have none."""
    Path("images").mkdir()
    Path("labels").mkdir()
    Image.new("RGB", (100, 100)).save("images/a.jpg")
    Path("labels/a.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    Path("data.yaml").write_text("val: images\nnames: [dent, crack]\n")
    record = {"image_id": "a", "file_name": "a.jpg", "category_id": 1}
    record |= {"bbox": [40.0, 40.0, 20.0, 20.0], "score": 0.9}
    model = Mock()
    example("add_callback", model=model)
    event, callback = model.add_callback.call_args.args
    with warnings.catch_warnings(action="ignore"):  # of there being no detections
        callback(SimpleNamespace(jdict=[record] * count))
    assert event == "on_val_end"
    assert answer in capsys.readouterr().out


def test_a_torch_classifier():
    logits, labels = torch.load(SAMPLES / "preds.pt"), torch.load(SAMPLES / "labels.pt")
    loader = zip(logits.split(64), labels.split(64), strict=True)
    example('"val.pt"', model=nn.Identity(), loader=loader)
    assert command("val.pt")["metrics"]["accuracy"] == metrics.accuracy_score(
        labels, logits.argmax(1)
    )


def test_a_torch_detector():
    """The model replays the sample detections in torchvision's form."""
    results = json.loads((SAMPLES / "dets.json").read_text())

    class Replay(nn.Module):
        def forward(self, images):
            own = [result for result in results if result["image_id"] == images[0]]
            boxes = torch.tensor([result["bbox"] for result in own]).reshape(-1, 4)
            boxes[:, 2:] += boxes[:, :2]
            labels, scores = (
                torch.tensor([r[key] for r in own]) for key in ("category_id", "score")
            )
            return [{"boxes": boxes, "labels": labels, "scores": scores}]

    shutil.copy(SAMPLES / "coco.json", "instances_val.json")
    example('"dets.pt"', model=Replay(), images_by_id={i["id"]: i["id"] for i in STREET["images"]})
    assert command("dets.pt")["metrics"]["map"] == sample_map()


def test_detectron2s_results():
    shutil.copy(SAMPLES / "coco.json", "instances_val.json")
    Path("output").mkdir()
    shutil.copy(SAMPLES / "dets.json", "output/coco_instances_results.json")
    assert command("output/")["metrics"]["map"] == sample_map()


def test_a_text_pipeline():
    from transformers import pipeline

    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    classifier = pipeline("text-classification", name)
    texts = ["a wonderful film", "dull and far too long", "not bad at all", "oh good, a sequel"]
    labels = [1, 0, 1, 0]
    found = example("top_k=None", classifier=classifier, texts=texts, labels=labels)["report"]
    predicted = [answer["label"] == "POSITIVE" for answer in classifier(texts)]
    assert found["precision"] == metrics.precision_score(labels, predicted)
    assert found["recall/NEGATIVE"] == metrics.recall_score(labels, predicted, pos_label=0)


@pytest.mark.parametrize("classes", [["setosa", "versicolor", "virginica"], [1, 2, 3]])
def test_scikit_learn_and_pandas(classes):
    features, target = load_iris(return_X_y=True)
    given = {"X": features[:, :2], "y": np.array(classes)[target], "sites": ["a", "b"] * 75}
    model = LogisticRegression().fit(given["X"], given["y"])
    due = metrics.roc_auc_score(target, model.predict_proba(given["X"]), multi_class="ovr")
    assert example("names=model.classes_", model=model, **given)["report"][
        "auroc"
    ] == pytest.approx(due)
    example("pd.DataFrame", model=model, **given)
    document = command("val.csv")
    assert (document["metrics"]["auroc"], len(document["slices"])) == (pytest.approx(due), 2)


def scans_report():
    scans = SAMPLES / "scans"
    return evalkit.segment(scans / "truth", scans / "predicted", per_case=True, tolerance=2).metrics


@pytest.mark.parametrize("writer", ["nnU-Net", "MONAI"])
def test_folders_of_volumes(writer):
    from monai.transforms import LoadImage, SaveImage

    shutil.copytree(SAMPLES / "scans/truth", "labelsTs")
    shutil.copy(SAMPLES / "scans/dataset.json", ".")
    if writer == "MONAI":
        for path in (SAMPLES / "scans/predicted").iterdir():
            SaveImage("predictions", "seg")(LoadImage(ensure_channel_first=True)(path))
    else:  # with the other files that it leaves there
        shutil.copytree(SAMPLES / "scans/predicted", "predictions")
        for name in ("dataset.json", "plans.json", "predict_from_raw_data_args.json"):
            shutil.copy("dataset.json", f"predictions/{name}")
    assert command("labelsTs")["metrics"] == pytest.approx(scans_report())


def test_monais_batches():
    from monai.data import DataLoader, MetaTensor

    def volumes(side):
        paths = sorted((SAMPLES / "scans" / side).iterdir())
        return [torch.tensor(nibabel.load(path).get_fdata()).long() for path in paths]

    data = [
        {
            "image": MetaTensor(nn.functional.one_hot(guess, 3).movedim(-1, 0).float()),
            "label": MetaTensor(true[None].float()),
        }
        for guess, true in zip(volumes("predicted"), volumes("truth"), strict=True)
    ]
    found = example("LabelMapAccumulator", model=nn.Identity(), loader=DataLoader(data))["report"]
    assert found["case_dice"] == pytest.approx(scans_report()["case_dice"])


def test_anomaly_maps():
    plates = SAMPLES / "plates"
    shutil.copytree(plates, "bottle", ignore=shutil.ignore_patterns("maps"))
    stored = {path.parent.name + path.stem: path for path in plates.glob("maps/*/*")}
    example(
        "np.save",
        anomaly_map=lambda image: np.array(Image.open(stored[image.parent.name + image.stem])),
    )
    due = evalkit.anomaly(plates, plates / "maps", resize=True).metrics
    assert command("bottle")["metrics"] == due
