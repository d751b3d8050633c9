"""The pictures that `predict` reads, and the care that it takes of its output."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from predicted import (
    CLASSIFIER,
    DETECTOR,
    SEGMENTER,
    SQUEEZED,
    predict,
    write_class_folders,
    write_model,
    write_scenes,
)

from commands import invoke, refusal, write_json, write_text
from evalkit.inference import saving
from evalkit.inference.options import PredictOptions
from evalkit.inference.pictures import PictureFile, list_pictures, open_picture
from evalkit.io.source import Source

pytestmark = pytest.mark.usefixtures("fresh_imports")


@pytest.mark.parametrize("flags", [(), ("--workers", 2, "--batch-size", 2)])
def test_an_unreadable_picture_is_named(flags):
    write_class_folders()
    picture = Path("val/red/2.png")
    picture.write_bytes(picture.read_bytes()[:50])
    model = write_model(SQUEEZED, CLASSIFIER)
    message = refusal("predict", model, "val", "-o", "p.parquet", *flags)
    assert message.startswith("error: val/red/2.png: Pillow cannot read")
    assert not Path("p.parquet").exists()


def test_files_that_may_be_pictures_of_another_type_are_named():
    write_class_folders()
    write_text("val/red/scan.dcm", "")
    write_text("val/README.md", "")
    result = invoke("predict", write_model(SQUEEZED, CLASSIFIER), "val", "-o", "p.parquet")
    assert "Left out 1 file" in result.stderr
    assert "val/red/scan.dcm" in result.stderr


def test_swapped_arguments_are_named():
    model = write_model(SQUEEZED, CLASSIFIER)
    assert "swap the two" in refusal("predict", write_class_folders(3), model, "-o", "p.parquet")


def test_sixteen_bits_are_never_clipped():
    Image.fromarray(np.full((4, 4), 40_000, np.uint16)).save("deep.png")
    arguments = "predict", write_model(CLASSIFIER), "deep.png", "-o", "p.parquet"
    assert "over 8 bits" in refusal(*arguments, "--preprocess", "none")
    checking = """
def preprocess(image):
    assert image.getpixel((0, 0)) == 40_000
    return torch.zeros(3, 2, 2)
"""
    predict(*arguments[1:], "--preprocess", write_model(checking, name="sibling.py"))


def test_a_picture_is_upright_unless_the_ground_truth_has_its_stored_size():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (30, 20)).save("turned.jpg", exif=exif)
    for declared, size in [(None, (20, 30)), ((20, 30), (20, 30)), ((30, 20), (30, 20))]:
        image = open_picture(PictureFile("turned.jpg", "turned.jpg", 1, declared))
        assert (image.size, image.mode) == (size, "RGB")


def test_the_pictures_of_a_coco_file_are_found_or_asked_for():
    write_scenes()
    Path("annotations").mkdir()
    truth = shutil.move("gt.json", "annotations/instances_val2017.json")
    os.rename("images", "val2017")
    assert list_pictures(Source(truth), PredictOptions()).files[0].path == "val2017/3.png"

    arguments = "predict", write_model(SQUEEZED, DETECTOR), truth, "-o", "p.json"
    shutil.copytree("val2017", "images")
    assert "is in several folders" in refusal(*arguments)
    Image.new("RGB", (9, 9)).save("images/1.png")
    assert "it is 9 x 9, and the COCO file says 64 x 128" in refusal(
        *arguments, "--images", "images"
    )
    os.remove("images/1.png")
    assert "1 picture cannot be found: images/1.png" in refusal(*arguments, "--images", "images")


@pytest.mark.parametrize(
    ("network", "typed", "right"),
    [(CLASSIFIER, "p.csv", "p.parquet"), (DETECTOR, "p", "p.json"), (SEGMENTER, "p.npz", "p")],
)
def test_the_advised_output_works_and_can_be_written_again(network, typed, right):
    arguments = write_model(SQUEEZED, network), write_class_folders(3), "-o"
    assert refusal("predict", *arguments, typed).endswith(f"Pass -o {right}")
    if network == DETECTOR:
        arguments = arguments[0], "val/red", "-o"
    predict(*arguments, right)
    predict(*arguments, right)
    assert set(os.listdir()) - {"__pycache__"} == {"model.py", "val", right}


def test_nothing_of_the_users_is_replaced():
    write_scenes()
    detector = write_model(SQUEEZED, DETECTOR)
    assert "not replaced" in refusal("predict", detector, "images", "-o", "gt.json")
    predict(detector, "images", "-o", "p.json")
    assert "not replaced" in refusal("detect", "gt.json", "gt.json", "-o", "p.json")

    arguments = "predict", write_model(SQUEEZED, SEGMENTER), "images", "-o"
    assert "not replaced" in refusal(*arguments, "truth")
    assert "take its maps for pictures" in refusal(*arguments, "images/maps")
    predict(*arguments[1:], "maps")
    write_text("maps/notes.txt", "mine")
    assert "not replaced" in refusal(*arguments, "maps")


def test_a_name_in_a_coco_file_cannot_put_a_map_outside_the_folder():
    write_scenes()
    Path("meta").mkdir()
    truth = write_json("meta/gt.json", {"images": [{"id": 1, "file_name": "../images/0.png"}]})
    predict(write_model(SQUEEZED, SEGMENTER), truth, "-o", "maps")
    assert Path("maps/images/0.png").exists()


def test_an_interrupt_while_saving_leaves_the_earlier_file(monkeypatch):
    write_scenes()
    arguments = write_model(SQUEEZED, DETECTOR), "images", "-o", "p.json"
    predict(*arguments)
    before = Path("p.json").read_bytes(), set(os.listdir())

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(saving, "_records", interrupt)
    assert invoke("predict", *arguments).exit_code != 0
    assert (Path("p.json").read_bytes(), set(os.listdir())) == before
