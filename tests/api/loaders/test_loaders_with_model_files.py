"""`evaluate_classifier` and its siblings, given a model's file."""

import pytest
import torch
from predicted import CLASSES, CLASSIFIER, DETECTOR, SEGMENTER, write_model
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import evalkit

pytestmark = pytest.mark.usefixtures("fresh_imports")
CHANNELS = torch.tensor([0, 1, 2, 0, 1])  # the bright one of each picture
PICTURES = torch.eye(3)[CHANNELS, :, None, None].expand(-1, -1, 4, 4)


def test_the_classes_are_joined_to_the_data_sets_by_name():
    dataset = TensorDataset(PICTURES, 2 - CHANNELS)
    dataset.classes = ["blue", "green", "red"]
    report = evalkit.evaluate_classifier(write_model(CLASSES, CLASSIFIER), DataLoader(dataset, 2))
    assert (report["accuracy"], report["support/red"]) == (1, 2)


@pytest.mark.filterwarnings("ignore")
def test_an_export_for_batches_of_two_takes_any_loader():
    network = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    torch.onnx.export(network, (PICTURES[:2],), "net.onnx", dynamo=False)
    batches = [{"image": PICTURES, "label": torch.tensor([0, 1, 2, 0, 0])}]
    assert evalkit.evaluate_classifier("net.onnx", batches)["accuracy"] == 4 / 5


def test_a_detector_with_its_files_postprocess():
    source = "def postprocess(output): return [o | {'boxes': 2 * o['boxes']} for o in output]\n"
    targets = [{"boxes": torch.tensor([[0, 0, 8, 8]]), "labels": n[None]} for n in CHANNELS]
    report = evalkit.evaluate_detector(write_model(source, DETECTOR), [(list(PICTURES), targets)])
    assert report["map"] == pytest.approx(1)


def test_a_segmenter_with_weights():
    source = SEGMENTER + "model = nn.Sequential(Net(), nn.Conv2d(4, 3, 1, bias=False))\n"
    torch.save({"1.weight": torch.eye(3, 4)[:, :, None, None]}, "best.pt")
    batches = [(PICTURES, PICTURES.argmax(1))]
    assert evalkit.evaluate_segmenter(write_model(source), batches, weights="best.pt")["miou"] == 1


def test_a_folder_in_place_of_a_loader_points_to_predict():
    with pytest.raises(evalkit.InputError, match=r"evalkit\.predict"):
        evalkit.evaluate_classifier("net.onnx", "val")
