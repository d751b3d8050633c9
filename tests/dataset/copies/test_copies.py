"""Altered copies are found, and pictures that only look alike are not."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps
from scipy.spatial.distance import cdist

from commands import SAMPLES, report, write_text
from evalkit.compute.runtime import Runtime
from evalkit.dataset.copies.neighbours import near_pairs
from photos import photo, rows_of, save

pytestmark = pytest.mark.usefixtures("folder")
CHANGES = {
    "saved again": lambda picture: picture,
    "resized": lambda picture: picture.resize((40, 40)),
    "mirrored": ImageOps.mirror,
    "turned": lambda picture: picture.rotate(90, expand=True),
    "other brightness": lambda picture: ImageEnhance.Brightness(picture).enhance(1.2),
}


def test_each_kind_of_copy_is_a_leak_and_is_named():
    for seed, (how, change) in enumerate(CHANGES.items()):
        save(f"set/train/{seed}.png", seed)
        save(f"set/val/{how}.jpg", change(photo(seed)), quality=70)
        save(f"set/val/new {seed}.jpg", 100 + seed)
    shutil.copy("set/train/0.png", "set/val/identical.png")
    document = report("data", "set", "--gate", "leaked_images == 0", status=1)
    expected = {(f"{how}.jpg", f"train: {seed}.png", how) for seed, how in enumerate(CHANGES)}
    expected.add(("identical.png", "train: 0.png", "identical"))
    assert set(rows_of(document, "leaks", "image", "original", "how")) == expected
    assert document["metrics"]["leaked_images"] == 6
    assert document["metrics"]["duplicate_images"] == 1


def test_different_plates_are_no_copies_but_a_plate_saved_again_is():
    for number, path in enumerate(sorted((SAMPLES / "plates/test").rglob("*.png"))):
        save(f"set/{'train' if number % 2 else 'test'}/{number}.png", Image.open(path))
    save("set/test/again.jpg", Image.open("set/train/21.png"), quality=70)
    document = report("data", "set")
    assert rows_of(document, "leaks", "image", "original") == [("again.jpg", "train: 21.png")]
    assert document["metrics"]["duplicate_images"] == 0


def washer(seed, noise=0, speck=None, colour=(180, 180, 180)):
    picture = Image.new("RGB", (96, 96), (40, 40, 40))
    canvas = ImageDraw.Draw(picture)
    canvas.ellipse([24, 24, 72, 72], colour)
    if speck:
        canvas.rectangle([speck, 46, speck + 3, 49], (110, 110, 110))
    grain = np.random.default_rng(seed).normal(0, noise, (96, 96, 1))
    return Image.fromarray((np.asarray(picture) + grain).astype(np.uint8))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (washer(1, noise=3), washer(2, noise=3)),
        (washer(1, speck=36), washer(1, speck=40)),
        (washer(1, colour=(200, 90, 90)), washer(1, colour=(90, 140, 110))),
        (Image.new("L", (32, 32), 100), Image.new("L", (32, 32), 110)),
    ],
    ids=["two exposures", "a speck elsewhere", "another colour", "blank"],
)
def test_parts_in_front_of_one_camera_are_told_apart(first, second):
    save("set/train/a.png", first)
    save("set/val/b.png", second)
    assert report("data", "set")["metrics"]["leaked_images"] == 0


def test_copies_count_where_they_lie():
    for path in ("train/a/1", "train/a/2", "train/b/3", "val/a/4", "val/a/5"):
        save(f"set/{path}.png", 1)
    for path in ("val/b/6", "test/b/7"):
        save(f"set/{path}.png", 2)
    document = report("data", "set")
    assert rows_of(document, "leaks", "image") == [("a/4.png",), ("a/5.png",)]
    assert rows_of(document, "duplicates", "image") == [("a/2.png",), ("b/3.png",), ("a/5.png",)]
    assert rows_of(document, "conflicts", "image") == [("b/3.png",)]
    assert rows_of(document, "overlaps", "image", "original") == [("b/7.png", "val: b/6.png")]


def test_roboflows_augmented_copies_leak_but_are_no_duplicates():
    names = ["train/a_jpg.rf.01", "train/a_jpg.rf.02", "valid/a_jpg.rf.03", "valid/b_jpg.rf.04"]
    for seed, name in enumerate(names):
        save(f"set/{name}.jpg", seed)
    document = report("data", "set")
    assert rows_of(document, "leaks", "image") == [("a_jpg.rf.03.jpg",)]
    assert document["metrics"]["duplicate_images"] == 0


def test_a_group_in_two_splits_leaks():
    patients = {"train/1.png": "Ann", "train/2.png": "Bo", "val/1.png": "Cy", "val/2.png": "ann"}
    for seed, path in enumerate(patients):
        save(f"set/{path}", seed)
    lines = ["file,patient", *map(",".join, patients.items())]
    groups = "--groups", "patient", "--slices", write_text("patients.csv", "\n".join(lines))
    leaks = rows_of(report("data", "set", *groups), "leaks", "image", "original", "how")
    assert leaks == [("2.png", "train: 1.png", "same patient")]


def test_the_forest_finds_what_comparing_all_pairs_finds():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1500, 40)).astype(np.float32)
    points[1400:] = points[:100] + rng.normal(0, 0.1, (100, 40))
    close = np.argwhere(np.triu(cdist(points, points) < 2, 1))
    pairs = near_pairs(points, np.arange(1500) % 3, Runtime("cpu"))
    stands_out = pairs.relative_distance < 0.3
    assert len(close) == 100
    assert np.array_equal(np.column_stack(pairs[:2])[stands_out], close)
