"""Pascal VOC, LVIS and keypoints, each against an oracle of its own."""

import contextlib
import io
from collections import defaultdict
from pathlib import Path

import hotcoco
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import evalkit
from commands import invoke, refusal, report, table, warnings, write_json
from evalkit.compute.runtime import Runtime
from evalkit.tasks.detection.evaluate import evaluate
from evalkit.tasks.detection.protocols import PERSON_SIGMAS
from evalkit.tasks.detection.settings.options import MatchingOptions
from scenes import loaded, one_image, oracle, random_scenes, save

SEEDS = st.integers(0, 10**6)


def evaluated(xp, truth, detections, shape="boxes", **options):
    return evaluate(xp, loaded(truth, detections, shape, MatchingOptions(**options)), Runtime())


def voc_scenes(seed):
    truth, detections = random_scenes(seed)
    rng = np.random.default_rng(seed)
    for record in truth["annotations"] + detections:
        record["bbox"] = [round(side) - (n > 1) for n, side in enumerate(record["bbox"])]
    for annotation in truth["annotations"]:
        annotation |= {"iscrowd": 0, "difficult": int(rng.random() < 0.2)}
    return truth, detections


def voc_ap(truth, detections, category, threshold, eleven):
    """The benchmark's definition (Everingham et al., 2010), one detection at a time."""

    def pixels(box):
        return [range(box[n], box[n] + box[n + 2] + 1) for n in (0, 1)]

    def overlap(a, b):
        a, b = pixels(a), pixels(b)
        common = np.prod([len(set(ours) & set(theirs)) for ours, theirs in zip(a, b, strict=True)])
        return common / (len(a[0]) * len(a[1]) + len(b[0]) * len(b[1]) - common)

    objects = [o for o in truth["annotations"] if o["category_id"] == category]
    if not (positives := sum(not o["difficult"] for o in objects)):
        return None
    taken, hits = set(), []
    own = (d for d in detections if d["category_id"] == category)
    for detection in sorted(own, key=lambda d: (-d["score"], d["image_id"])):
        near = [o for o in objects if o["image_id"] == detection["image_id"]]
        best = max(near, key=lambda o: overlap(o["bbox"], detection["bbox"]), default=None)
        if best is None or overlap(best["bbox"], detection["bbox"]) < threshold:
            hits.append(False)
        elif not best["difficult"]:
            hits.append(best["id"] not in taken)
            taken.add(best["id"])
    recall, precision = np.cumsum(hits) / positives, np.cumsum(hits) / np.arange(1, len(hits) + 1)
    if eleven:
        return np.mean([precision[recall >= r].max(initial=0) for r in np.arange(0, 1.1, 0.1)])
    return sum(precision[n:].max() for n in np.flatnonzero(hits)) / positives


@settings(max_examples=60)
@given(SEEDS, st.sampled_from(["voc07", "voc12"]), st.sampled_from([0.25, 0.5, 0.75]))
def test_voc(xp, seed, protocol, iou):
    truth, detections = voc_scenes(seed)
    rows = evaluated(xp, truth, detections, protocol=protocol, iou=(iou,)).report.classes
    expected = [voc_ap(truth, detections, row["id"], iou, protocol == "voc07") for row in rows]
    assert [row["ap"] for row in rows] == pytest.approx(expected, abs=1e-12)


def test_voc_files_with_a_difficult_object(folder):
    def xml(left, difficult):
        box = f"<xmin>{left}</xmin><ymin>1</ymin><xmax>{left + 1}</xmax><ymax>2</ymax>"
        fields = f"<difficult>{difficult}</difficult><bndbox>{box}</bndbox>"
        return f"<object><name>cat</name>{fields}</object>"

    for name in ("truth", "found"):
        (folder / name).mkdir()
    Path("truth/a.xml").write_text(f"<annotation>{xml(1, 0)}{xml(11, 1)}</annotation>")
    # The last covers two of the object's four pixels, and has no area by COCO's measure.
    Path("found/a.txt").write_text("cat 0.9 11 1 12 2\ncat 0.8 11 1 12 2\ncat 0.7 1 1 1 2\n")
    document = report("detect", "truth", "found", "--protocol", "voc12", "--strict")
    assert document["metrics"]["map"] == pytest.approx(1)
    assert (document["settings"]["protocol"], document["counts"]["ignored"]) == ("voc12", 1)
    assert (
        report("detect", "truth", "found", "--protocol", "voc12", "--iou", 0.7)["metrics"]["recall"]
        == 0
    )
    assert "voc07" in warnings(report("detect", "truth", "found"))["difficult_objects"]


def lvis_scenes(seed, masks=False):
    truth, detections = random_scenes(seed, masks, classes=5)
    rng, classes = np.random.default_rng(seed), [c["id"] for c in truth["categories"]]
    present = defaultdict(set)
    for annotation in truth["annotations"]:
        del annotation["iscrowd"]
        present[annotation["image_id"]].add(annotation["category_id"])
    for image in truth["images"]:
        some = [c for c in classes if rng.random() < 0.4]
        image["neg_category_ids"] = [c for c in some if c not in present[image["id"]]]
        image["not_exhaustive_category_ids"] = [c for c in some if c in present[image["id"]]]
    for category in truth["categories"]:
        category["frequency"] = str(rng.choice(list("rcf")))
    if seed % 3 == 0:  # enough for the cap to cut some
        extra = [
            detections[n % len(detections)] | {"image_id": detections[0]["image_id"]}
            for n in range(310)
        ]
        detections += [d | {"score": round(rng.random(), 1)} for d in extra]
    return truth, detections


LVIS_NAMES = {
    "AP": "map", "AP50": "map_50", "APs": "map_small", "APm": "map_medium", "APl": "map_large",
    "APr": "map_rare", "APc": "map_common", "APf": "map_frequent", "AR@300": "mar_300",
}  # fmt: skip


@settings(max_examples=50)
@given(SEEDS, st.sampled_from(["boxes", "boxes", "masks"]))
def test_lvis(xp, folder, seed, shape):
    truth, detections = lvis_scenes(seed, shape == "masks")
    files = save(truth, detections)
    dataset = hotcoco.LVIS(files[0])
    with contextlib.redirect_stdout(io.StringIO()):
        run = hotcoco.LVISEval(
            dataset, hotcoco.LVISResults(dataset, files[1]), "segm" if shape == "masks" else "bbox"
        )
        run.run()
    expected = {
        LVIS_NAMES[k]: None if v < 0 else v for k, v in run.get_results().items() if k in LVIS_NAMES
    }
    found = evaluated(xp, truth, detections, shape, protocol="lvis").report.metrics
    assert {name: found[name] for name in LVIS_NAMES.values()} == pytest.approx(expected, abs=1e-12)


def test_lvis_is_recognised_and_needs_its_fields(folder):
    files = save(*lvis_scenes(1))
    document = report("detect", *files)
    assert "--protocol coco" in warnings(document)["looks_like_lvis"]
    assert document["metrics"] == report("detect", *files, "--protocol", "lvis")["metrics"]
    assert "looks_like_lvis" not in warnings(report("detect", *files, "--protocol", "coco"))
    assert "neg_category_ids" in refusal("detect", *save(*random_scenes(1)), "--protocol", "lvis")
    assert "Did you mean 'voc07'" in refusal("detect", *files, "--protocol", "voc2007")


def test_the_cap_of_lvis_counts_the_classes_that_are_left_out(folder):
    box = [0, 0, 9, 9]
    truth, detections = one_image([(1, box)], [(2, box, 0.9), (2, box, 0.8), (1, box, 0.7)])
    truth["images"][0] |= {"neg_category_ids": [], "not_exhaustive_category_ids": []}
    truth["categories"] = [category | {"frequency": "r"} for category in truth["categories"]]
    flags = "--protocol", "lvis", "--classes", "cat", "--max-dets", "2,3"
    metrics = report("detect", *save(truth, detections), *flags)["metrics"]
    assert (metrics["mar_2"], metrics["mar_3"]) == (0, 1)


def posed_scenes(seed, points=17):
    truth, detections = random_scenes(seed, classes=2)
    rng = np.random.default_rng(seed)
    shape = rng.random((points, 2))

    def pose(box, noise):
        return np.array(box[:2]) + shape * box[2:] + rng.normal(0, noise, (points, 2))

    for annotation in truth["annotations"]:
        seen = rng.integers(0, 3, (points, 1)) * (rng.random() < 0.8)
        annotation["keypoints"] = (
            np.hstack([pose(annotation["bbox"], 0) * (seen > 0), seen]).ravel().tolist()
        )
        annotation["num_keypoints"] = int((seen > 0).sum())
    boxed = rng.random() < 0.5
    for detection in detections:
        box = detection["bbox"] if boxed else detection.pop("bbox")
        guessed = pose(box, rng.choice([0.5, 2, 4]))
        detection["keypoints"] = np.hstack([guessed, rng.random((points, 1))]).ravel().tolist()
    return truth, detections


OKS_NAMES = {
    0: "map",
    1: "map_50",
    2: "map_75",
    3: "map_medium",
    4: "map_large",
    5: "mar_20",
    8: "mar_medium",
    9: "mar_large",
}


def oks_numbers(truth, detections, **params):
    stats = oracle(truth, detections, "keypoints", **params).stats
    return {name: None if stats[n] < 0 else stats[n] for n, name in OKS_NAMES.items()}


@settings(max_examples=60)
@given(SEEDS)
def test_keypoints(xp, seed):
    truth, detections = posed_scenes(seed)
    found = evaluated(xp, truth, detections, "keypoints", sigmas=PERSON_SIGMAS).report.metrics
    expected = oks_numbers(truth, detections)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-12)


def test_custom_sigmas(folder):
    truth, detections = posed_scenes(4, points=3)
    files = "detect", *save(truth, detections), "--keypoints"
    for typed, sigmas in (
        ("0.03,0.05,0.1", [0.03, 0.05, 0.1]),
        (write_json("s.json", [0.1, 0.05, 0.03]), [0.1, 0.05, 0.03]),
        ("0.04", [0.04] * 3),
    ):
        expected = oks_numbers(truth, detections, kpt_oks_sigmas=np.array(sigmas))
        found = report(*files, "--sigmas", typed)["metrics"]
        assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert "3 keypoints per object, and there are 17 sigmas" in refusal(*files)
    assert "large_sigmas" in warnings(report(*files, "--sigmas", 0.6))
    assert "--keypoints" in refusal(*files[:3], "--sigmas", 0.1)
    assert "only COCO's" in refusal(*files, "--protocol", "voc12")
    detections[2]["keypoints"].pop()
    assert "detection [2]" in refusal(
        "detect", *save(truth, detections), "--keypoints", "--sigmas", 0.1
    )
    assert "no annotation has keypoints" in refusal(
        "detect", *save(*random_scenes(0)), "--keypoints"
    )


def test_torchvisions_keypoints():
    points = torch.rand(1, 17, 3) * 50 + 1
    target = {
        "boxes": torch.tensor([[0, 0, 60, 60]]),
        "labels": torch.tensor([1]),
        "keypoints": points,
    }
    assert (
        evalkit.detect([target], [target | {"scores": [0.9]}], keypoints=True).metrics["mar_20"]
        == 1
    )


@pytest.mark.parametrize(
    ("scenes", "flags"),
    [
        (voc_scenes, ("--protocol", "voc07")),
        (voc_scenes, ("--protocol", "voc12")),
        (lvis_scenes, ("--protocol", "lvis")),
        (posed_scenes, ("--keypoints",)),
    ],
)
def test_gates_baselines_slices_and_outputs_work_on_each(scenes, flags, folder):
    truth, detections = scenes(4)
    chosen = {truth["annotations"][0]["image_id"], detections[0]["image_id"]}
    Path("groups.csv").write_text(
        "image_id,site\n" + "".join(f"{i['id']},{i['id'] in chosen}\n" for i in truth["images"])
    )
    files = save(truth, detections)
    document = report(
        *(
            "detect",
            *files,
            *flags,
            "--slices",
            "groups.csv",
            "--errors",
            "--thresholds",
            "-o",
            "r.html",
            "-o",
            "r.json",
        ),
        *("--baseline", files[1], "--gate", "map not worse", "--intervals", "--resamples", 100),
    )
    assert (
        sum(row["confident"] or 0 for row in table(document, "errors")["rows"])
        == document["metrics"]["fp"]
    )
    assert document["settings"]["protocol"][:3].upper() in invoke("report", "r.json").stdout
    assert "different settings" in refusal(
        "detect", *files, *flags, "--iou", 0.3, "--baseline", "r.json"
    )
    truth["images"] = [image for image in truth["images"] if image["id"] in chosen]
    truth["annotations"] = [a for a in truth["annotations"] if a["image_id"] in chosen]
    alone = report(
        "detect",
        *save(truth, [d for d in detections if d["image_id"] in chosen]),
        *flags,
        "--calibration",
    )
    assert document["slices"][-1]["metrics"] == pytest.approx(alone["metrics"], abs=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_a_weight_repeats_an_image_under_all_point_interpolation(xp, seed):
    truth, detections = voc_scenes(seed)
    for number, detection in enumerate(detections):  # copies must not tie with other detections
        detection["score"] += number * 1e-6
    weights = (
        np.random.default_rng(seed).integers(0, 3, len(truth["images"]))
        + np.eye(len(truth["images"]), dtype=int)[0]
    )
    times = dict(
        zip(sorted(image["id"] for image in truth["images"]), weights.tolist(), strict=True)
    )

    def copies(records, key):
        return [r | {key: r[key] * 10 + n} for r in records for n in range(times[r[key]])]

    weighed = evaluated(xp, truth, detections, protocol="voc12").samples.measure(
        weights, [], ["ap"]
    )
    truth |= {
        "images": copies(truth["images"], "id"),
        "annotations": copies(truth["annotations"], "image_id"),
    }
    rows = evaluated(xp, truth, copies(detections, "image_id"), protocol="voc12").report.classes
    assert weighed == pytest.approx(
        [np.nan if r["ap"] is None else r["ap"] for r in rows], nan_ok=True
    )
