"""`evalkit segment` on instance masks, and the check that guards the C codec."""

import json

import numpy as np
import pytest
import unfused_polygons
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as codec

from commands import SAMPLES, as_written, invoke, refusal, report, spawn, warnings
from evalkit.errors import InputError
from evalkit.tasks.detection.data import rle
from fuzz_native import masks_of
from scenes import (
    coco_numbers,
    compressed,
    drawn,
    oracle,
    polygons,
    random_scenes,
    save,
    uncompressed,
)

pytestmark = pytest.mark.usefixtures("folder", "core")
FILES = SAMPLES / "coco.json", SAMPLES / "dets.json"


@pytest.fixture
def sample():
    return [json.loads(path.read_text()) for path in FILES]


def assert_equals_pycocotools(document, truth, results):
    due = coco_numbers(oracle(truth, results, "segm"))
    assert {name: document["metrics"][name] for name in due} == pytest.approx(due, abs=1e-12)


@pytest.mark.parametrize(("backend", "run"), [("numpy", spawn), ("torch", invoke)])
def test_the_sample_data(sample, backend, run):
    document = json.loads(run("segment", *FILES, "--format", "json", "--backend", backend).stdout)
    assert_equals_pycocotools(document, *sample)
    assert (document["task"], document["settings"]["kind"]) == ("segment", "masks")
    assert "\nInstance masks\n" in invoke("segment", *FILES).stdout


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_results_may_be_polygons_or_plain_run_lengths(seed):
    truth, results = random_scenes(seed)
    rng, spelled = np.random.default_rng(seed), []
    for annotation in truth["annotations"]:
        annotation["segmentation"] = polygons(rng, annotation["bbox"])
    for detection in results:
        parts = polygons(rng, detection.pop("bbox"))
        detection["segmentation"] = drawn(parts)
        forms = [parts, [[1, 1, 9, 9], *parts], uncompressed(drawn(parts))]
        spelled.append(detection | {"segmentation": forms[rng.integers(3)]})
    assert_equals_pycocotools(report("segment", *save(truth, spelled)), truth, results)


def test_truth_without_a_mask_is_left_out_and_counted(sample):
    truth, results = sample
    for annotation, nothing in zip(truth["annotations"], ([], None, [[1, 2]]), strict=False):
        annotation["segmentation"] = nothing
    document = as_written("segment", *save(truth, results))
    assert "3 annotations" in warnings(document)["empty_segmentation"]
    assert_equals_pycocotools(document, truth | {"annotations": truth["annotations"][3:]}, results)


def test_no_results(sample):
    assert report("segment", *save(sample[0], []))["metrics"]["map"] == 0


SIZE = [240, 320]


@pytest.mark.parametrize("side", ["detection", "annotation"])
@pytest.mark.parametrize(
    ("segmentation", "said"),
    [
        ({"size": [120, 160], "counts": "Phb0"}, "size is [120, 160]"),
        ({"size": SIZE, "counts": "Phb0"}, "runs cover 19,200 pixels"),
        ({"size": SIZE, "counts": [5, 5]}, "runs cover 10 pixels"),
        ({"size": SIZE, "counts": [76801, -1]}, "neither polygons"),
        ({"size": SIZE, "counts": "QP[2O"}, "negative length"),
        ({"size": SIZE, "counts": "b'PP[2'"}, "character outside"),
        ({"size": SIZE, "counts": "é"}, "character outside"),
        ({"size": SIZE, "counts": "PP["}, "middle of a number"),
        ({"size": SIZE, "counts": "oooooooo0"}, "too long"),
        ({"size": SIZE, "counts": ""}, "empty"),
        ({"size": [10**6, 10**6], "counts": "1"}, "size must be"),
        ({"size": [-240, 320], "counts": "1"}, "neither polygons"),
        ([[0, 0, 9, 0, 9, 9, 5]], "x, y pairs"),
        ([[0, 0, 1e12, 0, 9, 9]], "far outside"),
        ([[0, 0, 3000, 3000] * 2000], "outline is over"),
        ([[0, 0, float("nan"), 0, 9, 9]], "finite"),
    ],
)
def test_a_malformed_mask_is_refused_by_record(sample, side, segmentation, said):
    (sample[1] if side == "detection" else sample[0]["annotations"])[9]["segmentation"] = (
        segmentation
    )
    message = refusal("segment", *save(*sample))
    assert f"{side} [9]" in message
    assert said in message


def test_boxes_where_masks_are_needed(sample):
    for detection in sample[1]:
        del detection["segmentation"]
    assert "evalkit detect" in refusal("segment", *save(*sample))


def test_options_of_the_other_kind_are_refused():
    assert "--resize does not apply" in refusal("segment", *FILES, "--resize")
    maps = SAMPLES / "maps" / "truth"
    assert "--conf does not apply" in refusal("segment", maps, maps, "--conf", "0")


@given(st.integers(0, 2**32))
def test_areas_and_bounds_agree_with_the_pixels(seed):
    rng = np.random.default_rng(seed)
    pixels = [
        rng.random(rng.choice([1, 3, 70], 2)) < rng.choice([0, 0.01, 0.5, 1]) for _ in range(5)
    ]
    masks = masks_of([compressed(codec.encode(np.asfortranarray(m, np.uint8))) for m in pixels])
    assert masks.area.tolist() == [mask.sum() for mask in pixels]
    for mask, bounds in zip(pixels, masks.bounds.tolist(), strict=True):
        rows, columns = np.nonzero(mask)
        due = (
            [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] if len(rows) else [0] * 4
        )
        assert bounds == due


@settings(max_examples=200)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=9), st.integers(1, 4))
def test_empty_runs_change_no_measure(runs, height):
    runs = [*runs, height - sum(runs) % height]
    size = [height, sum(runs) // height]
    pixels = np.repeat(np.arange(len(runs)) % 2, runs).reshape(size, order="F").astype(np.uint8)
    usual = codec.encode(np.asfortranarray(pixels))
    plain = {"size": size, "counts": runs}
    masks = masks_of([plain, compressed(codec.frPyObjects(plain, *size))])
    assert masks.area.tolist() == [pixels.sum()] * 2
    assert masks.boxes(np.arange(2)).tolist() == [codec.toBbox(usual).tolist()] * 2
    assert masks.counts(np.arange(2)) == [usual["counts"]] * 2


@pytest.mark.parametrize("seed", range(20))
def test_polygons_are_drawn_byte_for_byte_as_by_pycocotools(seed):
    """On coarse grids, edges pass exactly through the places where rounding decides."""
    rng = np.random.default_rng(seed)
    corners = rng.integers(3, 12, 60)
    size = rng.integers(1, [4, 30, 300, 20_000][seed % 4], (len(corners), 2))
    points = rng.uniform(-0.3, 1.3, (corners.sum(), 2)) * np.repeat(size[:, ::-1], corners, axis=0)
    step = [1, 0.5, 0.1, 0.01, 7][seed % 5]
    points = np.round(points / step) * step
    points[1::9] = points[:-1:9]
    parts = [[part.ravel().tolist()] for part in np.split(points, np.cumsum(corners)[:-1])]
    expected = [
        codec.frPyObjects(part, *own)[0]["counts"]
        for part, own in zip(parts, size.tolist(), strict=True)
    ]
    assert masks_of(parts, size).counts_as_read(np.arange(len(parts))) == expected
    for (part,), sides, counts in list(zip(parts, size.tolist(), expected, strict=True))[:10]:
        assert unfused_polygons.draw(part, *sides)["counts"] == counts


def test_runs_that_add_up_only_by_overflowing_are_refused():
    counts = rle.encode([1 << 28] * 16 + [4]).decode()
    with pytest.raises(InputError, match="4,294,967,300"):
        masks_of([{"size": [2, 2], "counts": counts}])


@given(st.lists(st.integers(0, 1 << 20), min_size=1, max_size=12).filter(sum))
def test_runs_are_compressed_byte_for_byte_as_by_pycocotools(runs):
    size = [1, sum(runs)]
    assert rle.encode(runs) == codec.frPyObjects({"size": size, "counts": runs}, *size)["counts"]


def test_a_few_very_long_runs_do_not_overflow_the_codecs_buffer(core):
    runs = [38846749, 0, 49415167, 29975577, 268579781, 142182726]
    record = {
        "image_id": 1,
        "category_id": 1,
        "segmentation": {"size": [23000] * 2, "counts": runs},
    }
    truth = {
        "images": [{"id": 1, "width": 23000, "height": 23000}],
        "categories": [{"id": 1, "name": "field"}],
        "annotations": [record],
    }
    result = spawn("segment", *save(truth, [record | {"score": 0.5}]), "--format", "json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["metrics"]["map"] == pytest.approx(1)
