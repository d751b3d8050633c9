"""--only-images gives the result of files that hold only those images."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import evalkit
from commands import (
    SAMPLES,
    refusal,
    report,
    write_csv,
    write_json,
    write_text,
)
from evalkit.io.samples.subset import listed_images
from evalkit.io.source import Source

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(0)
TRUE = RNG.integers(0, 3, 90)
LOGITS = RNG.normal(size=(90, 3)) + 2 * np.eye(3)[TRUE]
TRUTH = json.loads((SAMPLES / "coco.json").read_text())


def test_only_some_images():
    images, files = TRUTH["images"][::3], (SAMPLES / "coco.json", SAMPLES / "dets.json")
    truth = COCO(files[0])
    oracle = COCOeval(truth, truth.loadRes(str(files[1])), "bbox")
    oracle.params.imgIds = ids = [image["id"] for image in images]
    oracle.evaluate(), oracle.accumulate(), oracle.summarize()
    for listed in (
        write_json("ids.json", ids),
        write_text("ids.txt", "\n".join(map(str, ids))),
        write_text("names.txt", "\r\n".join(f"val/{image['file_name']}" for image in images)),
        write_csv("table.csv", ["note", "Image ID"], [("x", n) for n in ids]),
    ):
        document = report("detect", *files, "--only-images", listed)
        assert document["metrics"]["map"] == pytest.approx(oracle.stats[0])
        counts = document["counts"]
        assert (counts["images"], counts["images_read"]) == (len(ids), len(TRUTH["images"]))
    others = [image["id"] for image in TRUTH["images"] if image not in images]
    document = report("detect", *files, "--skip-images", write_json("others.json", others))
    assert document["metrics"]["map"] == pytest.approx(oracle.stats[0])
    nothing = write_text("nothing.txt", "# no leaks")
    assert report("detect", *files, "--skip-images", nothing)["counts"]["images"] == 40
    assert "no images" in refusal("detect", *files, "--only-images", nothing)
    assert "nope" in refusal("detect", *files, "--only-images", write_text("bad.txt", "nope"))


def test_only_some_label_maps(folder):
    true, predicted = (side.reshape(3, 5, 6).astype(np.uint8) for side in (TRUE, LOGITS.argmax(1)))
    for name, side in (("truth", true), ("pred", predicted[:2])):
        (folder / name).mkdir()
        for n, values in enumerate(side):
            Image.fromarray(values).save(f"{name}/im{n}_{name}.png")
    found = evalkit.segment("truth", "pred", only_images=["im1"])
    assert found.metrics == pytest.approx(
        evalkit.segment(true[1], predicted[1]).metrics, nan_ok=True
    )


def test_a_file_name_is_not_taken_for_the_id_of_another_image():
    listing = Source(write_text("leaks.txt", "2.jpg"))
    assert listed_images(listing, [1, 2], ["2.jpg", "1.jpg"]) == [0]
