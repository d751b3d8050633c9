"""`evalkit segment` on label maps, against scikit-learn."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from sklearn import metrics as sk

from commands import SAMPLES, as_written, invoke, refusal, report, spawn, warnings
from evalkit.maps.counting import count_pair
from evalkit.maps.stored import PixelMap

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("ignore:::sklearn")]
RNG = np.random.default_rng(0)
TRUE = RNG.integers(0, 4, (3, 6, 8)).astype(np.uint8)
PREDICTED = np.where(RNG.random(TRUE.shape) < 0.7, TRUE, RNG.integers(0, 4, TRUE.shape)).astype(
    np.uint8
)
COLOURS = np.array([[0, 0, 0], [128, 64, 128], [9, 9, 9], [220, 20, 60]], np.uint8)


def due(true, predicted, ignored=(255,)):
    true, predicted = np.ravel(true), np.ravel(predicted)
    kept = ~np.isin(true, ignored)
    true, predicted = true[kept], predicted[kept]
    present = {"labels": sorted({*true, *predicted} - set(ignored)), "zero_division": 0}
    values = {
        "miou": sk.jaccard_score(true, predicted, average="macro", **present),
        "mean_dice": sk.f1_score(true, predicted, average="macro", **present),
        "pixel_accuracy": sk.accuracy_score(true, predicted),
        "mean_accuracy": sk.balanced_accuracy_score(true, predicted),
        "fwiou": sk.jaccard_score(true, predicted, average="weighted", **present),
    }
    if present["labels"] == [0, 1]:
        values |= {"iou": sk.jaccard_score(true, predicted), "dice": sk.f1_score(true, predicted)}
    return pytest.approx(values, abs=1e-12)


def folder_of(name, maps, pattern="{}.png", image=Image.fromarray):
    for n, pixels in enumerate(maps):
        path = Path(name, pattern.format(n))
        path.parent.mkdir(parents=True, exist_ok=True)
        image(pixels).save(path)
    return name


def folders(true=TRUE, predicted=PREDICTED):
    return folder_of("t", true), folder_of("p", predicted)


def tensors(true, predicted):
    torch.save(true, "t.pt")
    torch.save(predicted, "p.pt")
    return "t.pt", "p.pt"


@pytest.mark.parametrize(("backend", "run"), [("numpy", spawn), ("torch", invoke)])
def test_the_sample_data(backend, run):
    sides = SAMPLES / "maps" / "truth", SAMPLES / "maps" / "predicted"
    result = run("segment", *sides, "--format", "json", "--backend", backend)
    pixels = ([np.array(Image.open(path)) for path in sorted(side.iterdir())] for side in sides)
    assert json.loads(result.stdout)["metrics"] == due(*pixels)
    assert "hides 1 failing class" in result.stderr
    assert "\nSemantic label maps\n" in invoke("segment", *sides).stdout


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.sampled_from(["u1", "u2", "i4", "f4"]), st.booleans())
def test_counting_runs_equals_counting_pixels(xp, seed, dtype, as_scores):
    rng = np.random.default_rng(seed)
    values = [0, 1, 255] if dtype == "u1" else [0, 7, 60_000]
    true = rng.choice(values, (5, 3)).repeat(3, axis=1).astype(dtype)
    scores = rng.integers(0, 3, (4, 5, 9)).astype(np.float16)
    predicted = scores.argmax(axis=0)
    cells, _ = count_pair(
        xp, PixelMap(true, ""), PixelMap(scores if as_scores else predicted, ""), False
    )
    pairs, counts = np.unique(
        np.stack([true.ravel(), predicted.ravel()]), axis=1, return_counts=True
    )
    assert cells.tolist() == np.vstack([pairs, counts]).T.tolist()


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([(255,), (0,), (0, 255), ()]))
def test_metrics_equal_scikit_learn(seed, ignored):
    rng = np.random.default_rng(seed)
    true = rng.choice([0, 1, 2, 9, 255], (2, 7, 7)).astype(np.uint8)
    predicted = rng.choice([0, 1, 2, 5, 255], (2, 7, 7)).astype(np.uint8)
    flag = ",".join(map(str, ignored)) or "none"
    document = report("segment", *folders(true, predicted), "--ignore-index", flag)
    assert document["metrics"] == due(true, predicted, ignored)
    assert [row["id"] for row in document["classes"]] == [
        n for n in (0, 1, 2, 5, 9, 255) if n not in ignored
    ]


def with_palette(pixels):
    image = Image.fromarray(pixels)
    image.putpalette(COLOURS.ravel().tolist())
    return image


@pytest.mark.parametrize(
    "image",
    [
        with_palette,
        lambda pixels: Image.fromarray(pixels.astype(np.uint16)),
        *(
            lambda pixels, mode=mode: Image.fromarray(pixels).convert(mode)
            for mode in ("RGB", "RGBA", "LA")
        ),
    ],
)
def test_kinds_of_png(image):
    assert report("segment", folder_of("t", TRUE, image=image), folder_of("p", PREDICTED))[
        "metrics"
    ] == due(TRUE, PREDICTED)


@pytest.mark.parametrize(
    "table",
    [
        "void 0 0 0\nroad 128 64 128\nlane 2 9 9 9\nperson 220 20 60\n",
        "0 0 0\tvoid\n128 64 128\troad\n9 9 9\tlane 2\n220 20 60\tperson\n",
        "\ufeffname,r,g,b\r\nvoid,0,0,0\r\nroad,128,64,128\r\n\r\nlane "
        "2,9,9,9\r\nperson,220,20,60\r\n",
        "# label:color_rgb:parts:actions\nvoid:0,0,0::\nroad:128,64,128::\nlane "
        "2:9,9,9::\nperson:220,20,60::",
        json.dumps(
            {"void": [0, 0, 0], "road": "#804080", "lane 2": [9, 9, 9], "person": [220, 20, 60]}
        ),
    ],
)
def test_colour_tables(table):
    Path("colours").write_text(table)
    sides = folders(COLOURS[TRUE], PREDICTED)
    document = report("segment", *sides, "--colors", "colours")
    assert document["metrics"] == due(TRUE, PREDICTED)
    assert [row["name"] for row in document["classes"]] == ["void", "road", "lane 2", "person"]


def test_colours_need_a_table_that_has_them():
    sides = folders(COLOURS[TRUE], PREDICTED)
    assert "--colors" in refusal("segment", *sides)
    Path("colours").write_text("void 0 0 0")
    assert "t/0.png, pixel" in refusal("segment", *sides, "--colors", "colours")


@pytest.mark.parametrize(("ours", "theirs"), [(255, 255), (255, 1), (1, 255), (True, 255)])
def test_binary_masks_keep_their_foreground(ours, theirs):
    true, predicted = TRUE > 1, PREDICTED > 1
    sides = folders(true if ours is True else true * np.uint8(ours), predicted * np.uint8(theirs))
    assert report("segment", *sides)["metrics"] == due(true * 1, predicted * 1)


def test_a_model_that_finds_no_foreground_does_not_score_one():
    sides = folders((TRUE > 2) * np.uint8(255), TRUE * 0)
    assert report("segment", *sides)["classes"][1]["iou"] == 0
    assert report("segment", *sides)["metrics"]["dice"] == 0
    assert "foreground_ignored" in warnings(report("segment", *sides, "--ignore-index", "255"))
    assert "one class" in refusal("segment", *sides, "--ignore-index", 255, "--gate", "miou > 0.5")


@pytest.mark.parametrize("other", [1, 128])
def test_a_stray_grey_pixel_does_not_silently_void_the_foreground(other):
    true = (TRUE > 1) * np.uint8(255)
    true[0, 0, 0] = other
    assert "foreground_ignored" in warnings(as_written("segment", *folders(true, TRUE * 0)))


def test_a_named_suffix_is_no_part_of_the_name():
    sides = folder_of("t", TRUE, "case_{}.png"), folder_of("p", PREDICTED, "case_{}_0000.png")
    assert report("segment", *sides, "--pred-suffix", "_0000")["metrics"] == due(TRUE, PREDICTED)


def test_classes_counted_from_one_are_pointed_out():
    assert "labels_shifted" in warnings(as_written("segment", *folders(TRUE + 1, PREDICTED)))


def test_cityscapes_names_pair_up():
    folder_of("t", TRUE, "ulm/ulm_00000{}_000019_gtFine_labelTrainIds.png")
    folder_of("p", PREDICTED, "ulm_00000{}_000019_leftImg8bit.png")
    assert report("segment", "t", "p")["metrics"] == due(TRUE, PREDICTED)
    folder_of("t", TRUE + 7, "ulm/ulm_00000{}_000019_gtFine_labelIds.png")
    assert "--truth-suffix" in refusal("segment", "t", "p")
    assert report("segment", "t", "p", "--truth-suffix", "_labelTrainIds")["metrics"] == due(
        TRUE, PREDICTED
    )


def test_unpaired_and_damaged_files_are_refused_by_name():
    sides = folders(TRUE, PREDICTED[:2])
    assert "1 file in t without one partner: 2.png" in refusal("segment", *sides)
    Path("p/2.png").write_bytes(Path("p/1.png").read_bytes()[:50])
    assert "p/2.png: it cannot be read" in refusal("segment", *sides)


def test_resizing_is_explicit():
    large = TRUE.repeat(2, axis=1).repeat(2, axis=2)
    sides = folders(large, PREDICTED)
    assert "p/0.png: its size is 8 x 6" in refusal("segment", *sides)
    assert report("segment", *sides, "--resize")["metrics"] == due(TRUE, PREDICTED)
    logits = torch.randn(3, 4, 6, 8, generator=torch.Generator().manual_seed(0))
    upsampled = torch.nn.functional.interpolate(logits, (12, 16), mode="bilinear").argmax(1)
    assert report("segment", *tensors(large, logits), "--resize")["metrics"] == due(
        large, upsampled.numpy()
    )


LOGITS = np.moveaxis(np.eye(4, dtype=np.float32)[PREDICTED], -1, 1) - 0.5


@pytest.mark.parametrize(
    ("true", "predicted"),
    [
        (TRUE, PREDICTED),
        (TRUE[:, None] * 1.0, LOGITS),
        (list(TRUE), list(LOGITS)),
        ([TRUE[:2], TRUE[2:]], [LOGITS[:2], LOGITS[2:]]),
    ],
)
def test_tensors(true, predicted):
    assert report("segment", *tensors(true, predicted))["metrics"] == due(TRUE, PREDICTED)


@pytest.mark.parametrize(
    ("scores", "flags", "from_class"),
    [(PREDICTED / 3, [], 2), (PREDICTED - 1.5, [], 2), (PREDICTED / 3, ["--threshold", "0.9"], 3)],
)
def test_one_score_a_pixel(scores, flags, from_class):
    metrics = report("segment", *tensors(TRUE > 1, scores[:, None]), *flags)["metrics"]
    assert metrics == due((TRUE > 1) * 1, (from_class <= PREDICTED) * 1)


@pytest.mark.parametrize(
    ("true", "predicted", "said"),
    [
        (LOGITS, TRUE, "swapped"),
        (TRUE, PREDICTED[:2], "3 images"),
        (TRUE + 1, LOGITS, "label 4 is not a class index"),
        (TRUE.astype(int) - 1, PREDICTED, "--ignore-index -1"),
        (TRUE, LOGITS * np.nan, "NaN"),
        (TRUE, PREDICTED * np.nan, "NaN"),
        (TRUE.astype(int) * 10**12, PREDICTED, "too large"),
        (TRUE * 0 + 255, PREDICTED, "every pixel"),
    ],
)
def test_bad_tensors(true, predicted, said):
    assert said in refusal("segment", *tensors(true, predicted))


def test_palettes_in_another_order_are_suspected(folder):
    for name, palette in (("a", [0, 0, 0, 255, 0, 0]), ("b", [255, 0, 0, 0, 0, 0])):
        image = Image.fromarray(np.eye(4, dtype=np.uint8)).convert("P")
        image.putpalette(palette)
        image.save(f"{name}.png")
    assert "--colors" in warnings(as_written("segment", "a.png", "b.png"))["palettes_differ"]
    assert "palettes_differ" not in warnings(report("segment", "a.png", "a.png"))
