"""`predict` with a classifier, from each kind of model file to the report."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from predicted import (
    CLASSES,
    CLASSIFIER,
    COLOURS,
    SQUEEZED,
    predict,
    saved_scores,
    write_class_folders,
    write_model,
)
from sklearn.metrics import log_loss
from torch import nn

import evalkit
from commands import refusal, report, write_text

pytestmark = pytest.mark.usefixtures("fresh_imports")


class Colours(nn.Module):
    def forward(self, x):
        return 9 * x.mean((2, 3)) - 2


def expected_scores(pictures):
    pixels = [Image.open(f"val/{name}").getpixel((0, 0)) for name in pictures]
    return 9 * np.array(pixels) / 255 - 2


def test_the_next_command_scores_the_file_and_shows_how_it_was_made():
    model = write_model(CLASSES, SQUEEZED, CLASSIFIER)
    following = predict(Path(model).resolve(), write_class_folders(), "-o", "p.parquet")
    assert following == ["classify", "p.parquet", "val"]
    pictures, columns, scores = saved_scores("p.parquet")
    assert columns == ["score_red", "score_green", "score_blue"]
    assert scores == pytest.approx(expected_scores(pictures), abs=1e-5)

    document = report(*following, "--strict")
    labels = [COLOURS.index(name.partition("/")[0]) for name in pictures]
    probabilities = torch.tensor(scores).softmax(1)
    assert document["metrics"]["accuracy"] == 8 / 9
    assert document["metrics"]["log_loss"] == pytest.approx(log_loss(labels, probabilities))
    (record,) = document["settings"]["predicted_by"]
    assert record["preprocessing"] == "preprocess() in model.py"
    assert "preprocess() in model.py" in " ".join(document["display"]["notes"])
    assert str(Path.cwd()) not in str(document)


@pytest.mark.parametrize("flags", [("--workers", 0), ("--workers", 2, "--batch-size", 2)])
def test_pictures_of_several_sizes_keep_their_own_scores(flags):
    write_class_folders()
    for name in ("red/1.png", "blue/0.png", "green/2.png"):
        Image.open(f"val/{name}").resize((5, 5)).save(f"val/{name}")
    predict(write_model(CLASSIFIER), "val", "--preprocess", "none", "-o", "p.parquet", *flags)
    pictures, _, scores = saved_scores("p.parquet")
    assert len(pictures) == 9
    assert scores == pytest.approx(expected_scores(pictures), abs=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("file", ["model.onnx", "model.pt2", "model.pt"])
def test_an_export_for_batches_of_four_takes_the_processing_of_its_source(file):
    example = (torch.zeros(4, 3, 32, 32),)
    if file == "model.onnx":
        torch.onnx.export(Colours(), example, file, dynamo=False)
    elif file == "model.pt2":
        torch.export.save(torch.export.export(Colours(), example), file)
    else:
        torch.jit.trace(Colours(), example).save(file)
    write_class_folders()
    message = refusal("predict", file, "val", "-o", "p.parquet")
    assert "preprocess(image)" in message
    assert "--preprocess resize=" in message
    source = write_model(CLASSES, SQUEEZED)
    following = predict(file, "val", "--preprocess", source, "-o", "p.parquet")
    pictures, _, scores = saved_scores("p.parquet")
    assert scores == pytest.approx(expected_scores(pictures), abs=1e-5)
    assert report(*following)["metrics"]["accuracy"] == 8 / 9


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("layer", [nn.Dropout(), nn.BatchNorm1d(3)])
def test_a_trace_in_training_mode_is_refused(layer):
    network = nn.Sequential(Colours(), layer)
    arguments = "net.pt", write_class_folders(3), "--preprocess", "resize=4x4", "-o", "p.parquet"
    torch.jit.trace(network, torch.rand(2, 3, 4, 4)).save("net.pt")
    assert "Call eval()" in refusal("predict", *arguments)
    torch.jit.trace(network.eval(), torch.rand(2, 3, 4, 4)).save("net.pt")
    predict(*arguments)


def test_weights_arguments_and_names_are_used_and_recorded():
    source = """
class Net(nn.Linear):
    def __init__(self, outputs): super().__init__(3, outputs, bias=False)
    def forward(self, x): return super().forward(x.mean((2, 3)))
"""
    torch.save({"weight": 9 * torch.eye(3).flip(0)}, "best.pt")
    flags = "--weights", "best.pt", "--arg", "outputs=3", "--names", "blue,green,red"
    model = write_model(CLASSES, SQUEEZED, source)
    document = report(*predict(model, write_class_folders(), *flags, "-o", "p.parquet"))
    assert document["metrics"]["accuracy"] == 8 / 9
    (record,) = document["settings"]["predicted_by"]
    assert (record["weights"], record["arguments"]) == ("best.pt", {"outputs": "3"})


def test_a_weak_model_of_many_oddly_named_classes_gets_its_number():
    names = ["_red_", "crane", "a, b", "crane", "-", "blue", "green", "red", "5%"]
    source = """
class Net(nn.Module):
    def forward(self, x): return torch.arange(9.0).roll(3).expand(len(x), 9) - x.mean()
"""
    model = write_model(f"classes = {names}\n", SQUEEZED, source)
    document = report(*predict(model, write_class_folders(), "-o", "p.parquet"))
    assert document["metrics"]["accuracy"] == 0
    shown = {row["name"] for row in document["classes"]}
    assert {"_red_", "crane (1)", "crane (3)", "a, b", "-", "5%"} <= shown


@pytest.mark.parametrize("score", ["(x[:, 2] - 0.5).mean((1, 2))", "x[:, 2:].mean((2, 3))"])
def test_a_single_score_is_that_of_the_second_name(score):
    for name in ("red", "blue"):
        Path("val", name).mkdir(parents=True)
        Image.new("RGB", (8, 8), name).save(f"val/{name}/0.png")
    source = f"class Net(nn.Module):\n    def forward(self, x): return {score}\n"
    arguments = write_model(SQUEEZED, source), "val", "-o", "p.parquet"
    assert report(*predict(*arguments, "--names", "red,blue"))["metrics"]["accuracy"] == 1
    assert "Name both classes" in refusal("predict", *arguments, "--names", "a,b,c")


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("(x.mean((2, 3)), x)", "it gives a tuple of 2"),
        ("x.mean((2, 3))[:1]", "for 9 pictures it gives a tensor of shape (1, 3)"),
        ("x.mean((2, 3)).argmax(1)", "holds class numbers"),
        ("x.mean((2, 3))[:, :2]", "has 2 scores, for 3 class names"),
        ("x.mean((2, 3)) / 0", "val/blue/0.png holds NaN or infinity"),
        ("x.flatten(2)", "neither a score for each class nor a map"),
        ("x @ torch.ones(5, 5)", "on a batch of shape 9,3,32,32 failed"),
    ],
)
def test_an_unusual_output_is_refused(output, expected):
    source = f"class Net(nn.Module):\n    def forward(self, x): return {output}\n"
    model = write_model(CLASSES, SQUEEZED, source)
    assert expected in refusal("predict", model, write_class_folders(), "-o", "p.parquet")
    assert not Path("p.parquet").exists()


def test_postprocess_picks_the_scores():
    source = "class Net(nn.Module):\n    def forward(self, x): return x, 9 * x.mean((2, 3)) - 2\n"
    write_text("after.py", "def postprocess(output): return output[1]\n")
    model = write_model(CLASSES, SQUEEZED, source)
    following = predict(
        model, write_class_folders(), "--postprocess", "after.py", "-o", "p.parquet"
    )
    assert report(*following)["metrics"]["accuracy"] == 8 / 9


def test_a_training_transform_is_refused():
    noisy = "def preprocess(image): return to_tensor(image) + torch.rand(1)\n"
    model = write_model(noisy, CLASSIFIER)
    assert "no random steps" in refusal("predict", model, write_class_folders(), "-o", "p.parquet")


def test_the_function_takes_a_module_and_leaves_it_alone():
    network = nn.Sequential(Colours(), nn.Dropout(0.9))

    def tensor_of(image):
        return np.array(image).transpose(2, 0, 1) / 255

    folder = write_class_folders()
    path = evalkit.predict(network, folder, "p.parquet", preprocess=tensor_of, names=COLOURS)
    assert evalkit.classify(path, folder)["accuracy"] == 8 / 9
    assert network.training
