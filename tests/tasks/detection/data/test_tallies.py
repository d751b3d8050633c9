"""What a geometry counts on each rank adds up to what one process counts."""

import pytest

from commands import as_written, warnings, write_json
from scenes import one_image
from thread_ranks import report_on_ranks

pytestmark = pytest.mark.usefixtures("folder")
BOX = [10, 10, 40, 40]


def files(true_shape, *shards):
    """One image with one object, and a file for each list of predicted shapes."""
    truth, _ = one_image([(1, BOX)], [])
    truth["annotations"][0] |= true_shape
    record = {"image_id": truth["images"][0]["id"], "category_id": 1}
    names = [
        write_json(f"part{n}.json", [record | {"score": 0.9 - n / 4} | shape for shape in shapes])
        for n, shapes in enumerate(shards)
    ]
    return truth, names


def same_on_two_ranks(command, truth, names, *flags):
    arguments = command, write_json("truth.json", truth), *names, *flags
    document = as_written(*arguments)
    assert report_on_ranks(2, *arguments)[0] == document
    return warnings(document)


def test_empty_boxes_of_all_ranks_are_counted():
    flat = [{"bbox": [x, 5, 0, 9]} for x in range(3)]
    said = same_on_two_ranks("detect", *files({}, flat[:1], flat[1:]))
    assert said["empty_boxes"].startswith("3 predicted boxes")


def test_small_angles_are_doubted_if_all_ranks_together_have_enough():
    turned = [{"rbox": [70, 70, 9, 9, n / 10]} for n in range(1, 7)]
    truth, names = files({"rbox": [30, 30, 40, 40, 45]}, turned[:3], turned[3:])
    said = same_on_two_ranks("detect", truth, names, "--oriented", "--angle-unit", "degrees")
    assert "is over 0.6 degrees" in said["box_convention"]


def test_keypoints_are_no_fractions_if_one_rank_has_pixels():
    points = {"keypoints": [20, 20, 2, 30, 30, 2]}
    truth, names = files(
        points, [{"keypoints": [0.5, 0.5, 1, 1]}], [{"keypoints": [20, 20, 30, 30]}]
    )
    said = same_on_two_ranks("detect", truth, names, "--keypoints", "--sigmas", 0.1)
    assert "box_convention" not in said


def test_masks_on_different_ranks_must_agree_on_a_size_that_the_truth_lacks():
    def mask(side):
        return {"segmentation": {"size": [side, side], "counts": [0, side * side]}}

    truth, names = files(mask(8), [mask(8) | {"image_id": 77}], [mask(9) | {"image_id": 77}])
    truth["images"] = [{"id": truth["images"][0]["id"]}, {"id": 77}]
    with pytest.raises(AssertionError, match=r"the mask's size is \[8, 8\]"):
        report_on_ranks(2, "segment", write_json("truth.json", truth), *names)
