"""Panoptic quality."""

import contextlib
import io
import json
from pathlib import Path

import numpy as np
import pytest
from hotcoco.panoptic import pq_compute
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from commands import as_written, refusal, report, table, warnings, write_json

CATEGORIES = [{"id": n, "name": f"class {n}", "isthing": int(n < 4)} for n in (1, 3, 4, 9)]
FILES = "segment", "truth.json", "pred.json"


def write(name, images, folder=None):
    """Each image is (ids, {id: category or (category, crowd)})."""
    Path(folder or name).mkdir(exist_ok=True)
    annotations = []
    for number, (ids, kinds) in enumerate(images):
        ids = np.array(ids)
        rgb = np.stack([ids % 256, ids // 256 % 256, ids // 65536], axis=-1).astype(np.uint8)
        Image.fromarray(rgb).save(f"{folder or name}/{number}.png")
        segments = [
            {"id": n, "area": int((ids == n).sum())}
            | dict(zip(("category_id", "iscrowd"), np.append(kind, 0).tolist(), strict=False))
            for n, kind in kinds.items()
        ]
        annotations.append(
            {"image_id": number, "file_name": f"{number}.png", "segments_info": segments}
        )
    listed = [{"id": n, "file_name": f"{n}.jpg"} for n in range(len(images))]
    write_json(
        f"{name}.json", {"images": listed, "annotations": annotations, "categories": CATEGORIES}
    )


def random_images(seed):
    """Strips of a few pixels, so that overlaps of exactly a half are common."""
    rng = np.random.default_rng(seed)
    sides = [], []
    for _ in range(4):
        ids = np.append(0, rng.choice(1 << 24, 8, replace=False))
        strips = np.repeat(rng.integers(0, 9, 10), rng.integers(1, 5, 10))
        kinds = rng.choice([1, 3, 4, 9], 9)
        for side, images in enumerate(sides):
            own = np.where(
                rng.random(len(strips)) < 0.25 * side, rng.integers(0, 9, len(strips)), strips
            )
            labels = np.where(rng.random(9) < 0.2 * side, 3, kinds)
            listed = {
                int(ids[n]): (labels[n], not side and rng.random() < 0.2) for n in set(own) - {0}
            }
            images.append(([ids[own]], listed))
    return sides


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from(["numpy", "torch"]))
def test_it_equals_hotcocos_panopticapi(folder, seed, backend):
    for name, images in zip(("truth", "pred"), random_images(seed), strict=True):
        write(name, images)
    with contextlib.redirect_stdout(io.StringIO()):
        expected = pq_compute(*FILES[1:])
    document = report(*FILES, "--backend", backend)
    for group, ending in (("All", ""), ("Things", "_things"), ("Stuff", "_stuff")):
        for name in ("pq", "sq", "rq"):
            value = expected[group][name] if expected[group]["n"] else None
            assert document["metrics"][name + ending] == pytest.approx(value, abs=1e-12)
    cells = np.array(document["confusion"]["cells"])
    for n, row in enumerate(document["classes"]):
        assert cells[cells[:, 0] == n, 2].sum() == row["tp"] + row["fn"]
        assert cells[cells[:, 1] == n, 2].sum() == row["tp"] + row["fp"]


def test_void_and_crowds(folder):
    write("truth", [([[1, 1, 1, 0, 0, 0, 2, 2, 3, 3, 4, 4]], {1: 1, 2: (3, True), 3: 4, 4: 9})])
    # 5 matches once void is taken from it; 6 lies on void and 7 in a crowd; 8 has exactly a half.
    write("pred", [([[0, 5, 5, 5, 5, 6, 7, 7, 8, 0, 9, 9]], {5: 1, 6: 1, 7: 3, 8: 4, 9: 1})])
    document = report(*FILES, "--errors")
    counts = [(row["tp"], row["fp"], row["fn"]) for row in document["classes"]]
    assert counts == [(1, 1, 0), (0, 0, 0), (0, 1, 1), (0, 0, 1)]
    assert document["metrics"]["pq_things"] == pytest.approx(2 / 3 / 1.5)
    assert document["metrics"]["sq"] == pytest.approx(2 / 3 / 3)
    assert [(r["truth"], r["predicted"]) for r in table(document, "label_suspects")["rows"]] == [
        ("class 9", "class 1")
    ]


def test_gates_baselines_slices_and_the_page(folder):
    true, predicted = random_images(0)
    write("truth", true, "labels")
    write("pred", predicted, "guesses")
    write("perfect", true)
    assert "--truth-pngs" in refusal(*FILES)
    Path("groups.csv").write_text("file_name,site\n0.jpg,a\n1.jpg,a\n2.jpg,b\n3.jpg,b\n")
    document = report(
        *(*FILES, "--truth-pngs", "labels", "--pred-pngs", "guesses", "--slices", "groups.csv"),
        *(
            "--baseline",
            "perfect.json",
            "--gate",
            "pq >= baseline",
            "--intervals",
            "--resamples",
            100,
        ),
        *("-o", "page.html", "--images", "labels"),
        status=1,
    )
    assert document["comparison"]["differences"][0]["baseline"] > 0.9 > document["metrics"]["pq"]
    assert '<figure class="card"' in Path("page.html").read_text()
    write("truth", true[:2])
    write("pred", predicted[:2])
    assert document["slices"][0]["metrics"] == report(*FILES)["metrics"]


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ([([[1, 2]], {1: 1})], "segment 2 is in its PNG"),
        ([([[1, 1]], {1: 1, 2: 1})], "segment 2 is in segments_info"),
        ([([[1, 1]], {1: 7})], "unknown category 7"),
        ([([[1, 1, 1]], {1: 1})], "its size is 3 x 1"),
        ([], "no prediction for 1 image"),
        ([([[1, 1]], {1: 1})] * 2, "--skip-unknown-images"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(predicted, message, folder):
    write("truth", [([[1, 1]], {1: 1})])
    write("pred", predicted)
    assert message in refusal(*FILES)


def test_a_truth_that_disagrees_with_its_pngs_is_suspected(folder):
    write("truth", [([[1, 1, 2]], {1: 1, 3: 1})])
    write("pred", [([[1, 1, 1]], {1: 1})])
    assert {"unlisted_segments", "segment_areas_differ"} <= set(warnings(as_written(*FILES)))
    assert "does not apply to panoptic" in refusal(*FILES, "--iou", 0.7)
    truth = json.loads(Path("truth.json").read_text())
    del truth["categories"][0]["isthing"]
    assert "'isthing'" in refusal("segment", write_json("truth.json", truth), "pred.json")


def test_it_does_not_claim_a_gpu_that_it_has_not_used(folder):
    for name, images in zip(("truth", "pred"), random_images(0), strict=True):
        write(name, images)
    document = report(*FILES, "--device", "cuda")
    assert document["settings"]["device"] == "cpu"
    assert "gpu_not_used" in warnings(document)
