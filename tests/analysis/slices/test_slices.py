"""A slice equals a run on its members alone."""

import json
from pathlib import Path

import numpy as np
import pytest

from commands import SAMPLES, invoke, refusal, report, warnings, write_json
from scenes import random_scenes, save

STREET = SAMPLES / "coco.json", SAMPLES / "dets.json", "--slices", SAMPLES / "slices.csv"


def write_table(header, *columns):
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    Path("slices.csv").write_text("\n".join([header, *rows]))
    return "--slices", "slices.csv"


def named(document):
    return {f"{part['column']}={part['value']}": part for part in document["slices"]}


def assert_same(part, alone):
    assert part["metrics"] == pytest.approx(alone["metrics"], abs=1e-12)
    by_id = {row["id"]: row for row in part["classes"]}
    for row in alone["classes"]:
        assert by_id[row["id"]] == pytest.approx(row, abs=1e-12)


@pytest.mark.parametrize("multilabel", [False, True])
def test_examples(multilabel, folder):
    rng = np.random.default_rng(0)
    logits, site = rng.normal(size=(90, 6)).round(1), rng.choice(["a", "b"], 90)
    labels = (
        rng.integers(0, 2, (90, 6))
        if multilabel
        else np.where(site == "a", 2, 6) * rng.random(90) // 1
    )
    np.savez("all.npz", logits=logits, labels=labels)
    gate = "--warn", "macro_f1.lower > 0 on site=a", "--resamples", 100
    part = named(report("classify", "all.npz", *write_table("site", site), *gate))["site=a"]
    np.savez("some.npz", logits=logits[site == "a"], labels=labels[site == "a"])
    alone = report("classify", "some.npz", "--warn", "macro_f1.lower > 0", "--resamples", 100)
    assert part["support"] == (site == "a").sum()
    assert_same(part, alone)
    assert part["intervals"][0] == pytest.approx(alone["intervals"][0])


@pytest.mark.parametrize("seed", range(12))
def test_images(seed, folder):
    command = "segment" if seed % 3 == 0 else "detect"
    truth, detections = random_scenes(seed, masks=command == "segment", images=9)
    ids = [image["id"] for image in truth["images"]]
    chosen = set(ids[::2]) | {truth["annotations"][0]["image_id"]}
    keys = ids if seed % 2 else [f"some/where/img{n}.jpg" for n in ids]
    flags = write_table("image,night", keys, [int(n in chosen) for n in ids])
    part = named(report(command, *save(truth, detections), *flags))["night=1"]
    truth["images"] = [image for image in truth["images"] if image["id"] in chosen]
    truth["annotations"] = [a for a in truth["annotations"] if a["image_id"] in chosen]
    assert_same(
        part, report(command, *save(truth, [d for d in detections if d["image_id"] in chosen]))
    )


def test_label_maps(folder):
    truth, predicted = np.random.default_rng(0).integers(0, 4, (2, 6, 8, 8))
    for name, array in (("t", truth), ("p", predicted), ("t2", truth[:2]), ("p2", predicted[:2])):
        np.save(name, array)
    flags = write_table("row,site", [5, 4, 3, 2, 1, 0], "bbbbaa")
    assert_same(
        named(report("segment", "t.npy", "p.npy", *flags))["site=a"],
        report("segment", "t2.npy", "p2.npy"),
    )


def test_rows_are_joined_by_id_in_any_order_and_a_sample_can_have_several(folder):
    Path("both.csv").write_text("id,label,pred\nx,0,0\ny,1,0\nz,1,1\nw,2,2\n")
    document = report(
        "classify", "both.csv", *write_table("id,tag", "zyyx", ["wet", "wet", "dim", "dim"])
    )
    accuracy = {
        name: (p["support"], p["metrics"]["accuracy"]) for name, p in named(document).items()
    }
    assert accuracy == {"tag=dim": (2, 0.5), "tag=wet": (2, 0.5), "tag=(none)": (1, 1)}
    assert "(w)" in warnings(document)["unsliced_samples"]


@pytest.mark.parametrize("rows", [[0, 1, 2, 3], [1, 2, 3, 4]])
def test_row_numbers_count_ignored_rows_too(rows, folder):
    np.savez("both.npz", preds=[0, 1, 0, 2], labels=[9, 1, 1, 2])
    flags = write_table("row,site", rows[::-1], "bbaa")
    parts = named(report("classify", "both.npz", "--ignore-index", 9, *flags))
    assert [(p["support"], p["metrics"]["accuracy"]) for p in parts.values()] == [(1, 1), (2, 0.5)]


def test_a_table_of_other_images_is_refused(folder):
    flags = write_table("image_id,site", range(100, 140), "ab" * 20)
    assert "match none of the 40 images" in refusal("detect", *STREET[:2], *flags)


def test_gates_name_a_slice_also_in_a_saved_report(folder):
    document = report(
        "detect", *STREET, "--gate", "ap[bicycle] >= 0.3 on light=*", "-o", "a.json", status=1
    )
    checks = document["gates"][0]["checks"]
    assert [(c["slice"], c["status"]) for c in checks] == [
        ("light=day", "pass"),
        ("light=night", "fail"),
    ]
    assert invoke("report", "a.json", "--gate", "ap[bicycle] >= 0.3 on light=day").exit_code == 0
    assert "Did you mean 'night'" in refusal("report", "a.json", "--gate", "map > 0 on light=nigth")
    assert "--slices" in refusal("detect", *STREET[:2], "--gate", "map > 0 on light=day")


def test_a_drop_on_one_slice_is_caught(folder):
    detections = json.loads(STREET[1].read_text())
    worse = write_json("worse.json", [d for d in detections if d["image_id"] % 4])
    report("detect", *STREET, "-o", "old.json")
    report("detect", *STREET[:2], "-o", "unsliced.json")

    def run(baseline, gate):
        return (
            "detect",
            STREET[0],
            worse,
            *STREET[2:],
            "--baseline",
            baseline,
            "--gate",
            gate,
            "--resamples",
            100,
        )

    checks = report(*run(STREET[1], "recall not worse on light=*"), status=1)["gates"][0]["checks"]
    assert [check["status"] for check in checks] == ["pass", "fail", "fail"]  # then the whole
    report(*run("old.json", "map >= baseline - 0.01 on light=day"))
    report(*run("old.json", "map >= baseline - 0.01 on light=night"), status=1)
    assert "same --slices" in refusal(*run("unsliced.json", "map >= baseline on light=day"))


def test_another_splits_namesakes_are_not_merged(folder):
    paths = [f"{split}/street_{n:02d}.jpg" for split in ("val", "train") for n in range(1, 41)]
    flags = write_table("path,light", paths, "d" * 40 + "n" * 40)
    assert "could each be" in refusal("detect", *STREET[:2], *flags)
    truth = json.loads(STREET[0].read_text())
    truth["images"] = [
        image | {"file_name": "val/" + image["file_name"]} for image in truth["images"]
    ]
    assert list(named(report("detect", write_json("val.json", truth), STREET[1], *flags))) == [
        "light=d"
    ]
    flags = write_table("path,light", paths[40:], "n" * 40)
    assert "this split" in refusal("detect", "val.json", STREET[1], *flags, "--strict")


def test_a_column_that_happens_to_count_is_no_key(folder):
    np.savez("both.npz", preds=[0, 1, 0, 0], labels=[0, 1, 0, 1])
    parts = named(
        report("classify", "both.npz", *write_table("difficulty,light", [4, 3, 2, 1], "ddnn"))
    )
    assert parts["light=n"]["metrics"]["accuracy"] == 0.5
    assert "positions" in refusal(
        "classify", "both.npz", *write_table(",light", [3, 2, 1, 0], "ddnn"), "--strict"
    )
    assert "street_01" in refusal(
        "detect", *STREET[:2], *write_table("row,g", range(40), "ab" * 20), "--strict"
    )


def test_a_file_name_is_trusted_before_the_tables_own_counter(folder):
    files = [f"street_{n:02d}.jpg" for n in range(40, 0, -1)]
    both = report(
        "detect",
        *STREET[:2],
        *write_table("id,file_name,g", range(1, 41), files, "a" * 10 + "b" * 30),
    )
    alone = report("detect", *STREET[:2], *write_table("file_name,g", files, "a" * 10 + "b" * 30))
    assert both["slices"] == alone["slices"]


def test_values_of_every_kind(folder):
    np.savez("both.npz", preds=[0, 1, 0, 0], labels=[0, 1, 0, 1])
    rows = zip(
        ["1.0", "1.1", "1.10", "1.1"],
        [["a", "b"], ["a"], [], ["(none)"]],
        ["é", "e\u0301"] * 2,
        strict=True,
    )
    write_json(
        "slices.json",
        [{"row": n, "fw": a, "tags": b, "image": c} for n, (a, b, c) in enumerate(rows)],
    )
    document = report(
        "classify", "both.npz", "--slices", "slices.json", "--gate", "accuracy == 1 on fw=1.0"
    )
    supports = {name: part["support"] for name, part in named(document).items()}
    assert supports == {
        "fw=1.0": 1,
        "fw=1.1": 2,
        "fw=1.10": 1,
        "tags=a": 2,
        "tags=b": 1,
        "tags=(none)": 2,
        "image=é": 4,
    }
