"""TIFF files of any number type, and of many pages, as tifffile and Pillow write them."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from sklearn.metrics import jaccard_score, roc_auc_score

from commands import refusal, report

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(0)
TRUTH = RNG.integers(0, 3, (6, 9, 8)).astype(np.uint8)
PREDS = np.where(RNG.random(TRUTH.shape) < 0.8, TRUTH, 0)


def one_by_one(name, volume):
    with tifffile.TiffWriter(name) as file:
        for page in volume:
            file.write(page)


def with_pillow(name, volume):
    first, *others = map(Image.fromarray, volume)
    first.save(name, save_all=True, append_images=others, compression="tiff_lzw")


WRITERS = {
    "plain": tifffile.imwrite,
    "one by one": one_by_one,
    "lzw": with_pillow,
    "big": lambda name, v: tifffile.imwrite(name, v.astype(">i8"), bigtiff=True, byteorder=">"),
    "zlib": lambda name, v: tifffile.imwrite(name, v, compression="zlib"),
    "imagej": lambda name, v: tifffile.imwrite(name, v, imagej=True, truncate=True),
    "ome": lambda name, v: tifffile.imwrite(name, v, ome=True, metadata={"axes": "ZYX"}),
    "grey as rgb": lambda name, v: tifffile.imwrite(name, np.stack([v] * 3, -1)),
}


def check_volumes(truth, preds):
    document = report("segment", "truth.tif", "preds.tif")
    expected = jaccard_score(truth.ravel(), preds.ravel(), average="macro")
    assert document["metrics"]["miou"] == pytest.approx(expected)


@pytest.mark.parametrize("writer", WRITERS)
def test_pages_are_a_volume(writer):
    WRITERS[writer]("truth.tif", TRUTH)
    tifffile.imwrite("preds.tif", PREDS)
    check_volumes(TRUTH, PREDS)


def test_a_few_pages_of_labels_are_a_volume():
    with_pillow("truth.tif", TRUTH[:2])
    with_pillow("preds.tif", PREDS[:2])
    check_volumes(TRUTH[:2], PREDS[:2])


def test_imagej_has_its_channels_after_the_depth():
    tifffile.imwrite("truth.tif", TRUTH)
    scores = np.moveaxis(np.eye(3, dtype=np.float32)[PREDS] + 0.25, -1, 1)
    tifffile.imwrite("preds.tif", scores, imagej=True, metadata={"axes": "ZCYX"})
    check_volumes(TRUTH, PREDS)


@pytest.mark.parametrize("writer", ["plain", "zlib", "imagej", "ome", "lzw"])
def test_a_file_that_is_cut_short_is_refused(writer):
    tifffile.imwrite("truth.tif", TRUTH)
    WRITERS[writer]("preds.tif", PREDS)
    content = Path("preds.tif").read_bytes()
    Path("preds.tif").write_bytes(content[: len(content) // 4])
    assert "preds.tif" in refusal("segment", "truth.tif", "preds.tif")


def test_pages_of_different_sizes_are_refused():
    one_by_one("truth.tif", [TRUTH[0], TRUTH[1, :4]])
    assert "one size" in refusal("segment", "truth.tif", "truth.tif")


@pytest.mark.parametrize(
    ("dtype", "options"),
    [("float16", {}), ("float64", {}), ("int8", {}), ("float32", {"compression": "zlib"})],
)
def test_mvtec_ad_2_with_maps_of_any_type(dtype, options):
    masks = np.stack([TRUTH[0] == 2, TRUTH[0] > 2])
    maps = (RNG.normal(0, 20, masks.shape) + 30 * masks).astype(dtype)
    files = {
        "can/test_public/ground_truth/bad/0_regular_mask.png": masks[0],
        "can/test_public/bad/0_regular.png": TRUTH[0],
        "can/test_public/good/0_regular.png": TRUTH[0],
        "can/test_private/0_regular.png": TRUTH[0],
    }
    for name, pixels in files.items():
        Path(name).parent.mkdir(parents=True)
        Image.fromarray(pixels).save(name)
    for kind, scores in zip(("bad", "good"), maps, strict=True):
        Path("maps", kind).mkdir(parents=True)
        tifffile.imwrite(f"maps/{kind}/0_regular.tiff", scores, **options)
    expected = roc_auc_score(masks.ravel(), maps.ravel())
    assert report("anomaly", "can", "maps")["metrics"]["pixel_auroc"] == pytest.approx(expected)
    Path("maps/good/0_regular.tiff").unlink()
    assert "good/0_regular.png" in refusal("anomaly", "can/test_public", "maps")


def test_floats_that_only_pillow_decompresses():
    scores = (TRUTH[0] == 2) + RNG.random(TRUTH[0].shape).astype(np.float32)
    Image.fromarray(TRUTH[0] == 2).save("mask.png")
    for compression in ("tiff_lzw", "tiff_adobe_deflate"):
        Image.fromarray(scores).save("map.tif", compression=compression, tiffinfo={317: 3})
        assert report("anomaly", "mask.png", "map.tif")["metrics"]["pixel_auroc"] == 1
