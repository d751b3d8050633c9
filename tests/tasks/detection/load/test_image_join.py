"""Which image a prediction lies on, where it names the image by its file."""

import pytest

from commands import refusal, report, write_csv, write_json, write_text
from scenes import one_image

pytestmark = pytest.mark.usefixtures("folder")
HEADER = ["filename", "class", "xmin", "ymin", "xmax", "ymax", "score"]


def truth_with(*file_names):
    """The first image has one cat."""
    truth, _ = one_image([(1, [10, 10, 40, 40])], [])
    image = truth["images"][0]
    images = [image | {"id": n, "file_name": name} for n, name in enumerate(file_names, 1)]
    return write_json("truth.json", truth | {"images": images})


def both_splits():
    """The model finds the cat only on the training image that has the same name."""
    rows = [["train/a.jpg", "cat", 10, 10, 50, 50, 0.9], ["val/a.jpg", "cat", 70, 70, 90, 90, 0.8]]
    return write_csv("preds.csv", HEADER, rows)


def test_detections_on_a_namesake_in_another_folder_do_not_count():
    arguments = "detect", truth_with("val/a.jpg"), both_splits()
    assert "1 unknown image (train/a.jpg)" in refusal(*arguments)
    metrics = report(*arguments, "--skip-unknown-images")["metrics"]
    assert (metrics["tp"], metrics["fp"]) == (0, 1)


def test_namesakes_that_no_folder_tells_apart_are_refused():
    said = refusal("detect", truth_with("a.jpg"), both_splits())
    assert "train/a.jpg, val/a.jpg could each be the image a.jpg" in said


def test_shards_may_have_an_image_in_different_folders():
    shards = [
        write_csv(f"part{n}.csv", HEADER, [[f"node{n}/a.jpg", "cat", 10, 10, 50, 50, 0.9]])
        for n in (0, 1)
    ]
    assert report("detect", truth_with("a.jpg"), *shards)["metrics"]["tp"] == 1


def test_a_name_of_several_images_is_not_taken_for_an_id():
    write_text("labels/1.txt", "0 0.5 0.5 0.2 0.2 0.9\n")
    said = refusal("detect", truth_with("day/1.jpg", "night/1.jpg"), "labels")
    assert "several images in truth.json have its file name" in said


def test_shards_may_name_an_image_with_and_without_its_ending():
    cat = write_csv("part0.csv", HEADER, [["a", "cat", 10, 10, 50, 50, 0.9]])
    dog = write_csv("part1.csv", HEADER, [["a.jpg", "dog", 70, 70, 90, 90, 0.8]])
    metrics = report("detect", truth_with("a.jpg"), cat, dog, "--skip-unknown-images")["metrics"]
    assert (metrics["tp"], metrics["fp"]) == (1, 1)
