"""Several files that are not all the shards of one model, and real shards that must not alarm."""

import numpy as np
import pytest

from commands import as_written, refusal, report, suspects, write_csv, write_json
from scenes import loose_scenes, save

pytestmark = pytest.mark.usefixtures("folder")
LABELS = np.random.default_rng(0).integers(0, 3, 240)


def logits(seed, labels=LABELS):
    return np.eye(3)[labels] + np.random.default_rng(seed).normal(size=(len(labels), 3))


def saved(name, scores, labels):
    np.savez(name, logits=scores, labels=labels)
    return name


def detection_shards(pattern, given, dealt=True):
    truth, detections = loose_scenes(0, images=64)
    place = {image["id"]: n for n, image in enumerate(truth["images"])}
    shard = {image: n % 8 if dealt else n // 8 for image, n in place.items()}
    return save(truth, [])[0], *(
        write_json(pattern.format(n), [d for d in detections if shard[d["image_id"]] == n])
        for n in given
    )


def test_two_files_that_each_hold_predictions():
    header = "id", "label", "prediction"
    first, second = (
        write_csv(name, header, zip(range(240), LABELS, logits(n).argmax(1), strict=True))
        for n, name in enumerate(["a.csv", "b.csv"])
    )
    assert suspects(as_written("classify", first, second)) == {"two_sets_of_labels"}
    assert "--allow two_sets_of_labels" in refusal("classify", first, second, "--strict")
    assert not suspects(report("classify", first, "--labels", second))


@pytest.mark.parametrize("pattern", ["seed{}.npz", "out_{}.npz", "{}x{}.npz"])
def test_seeds_on_the_same_examples(pattern):
    files = [saved(pattern.format(n, n), logits(n), LABELS) for n in range(3)]
    assert suspects(as_written("classify", *files)) == {"same_examples"}


@pytest.mark.parametrize("labels", [LABELS, np.repeat([0, 1, 2], 80)], ids=["mixed", "sorted"])
@pytest.mark.parametrize("dealt", [False, True])
def test_real_shards_of_examples(labels, dealt):
    scores, rows = logits(0, labels), np.arange(240)
    parts = rows.reshape(-1, 4).T if dealt else rows.reshape(4, -1)
    files = [saved(f"rank{n}.npz", scores[part], labels[part]) for n, part in enumerate(parts)]
    document = report("classify", *files, "--strict")
    assert document["metrics"]["accuracy"] == pytest.approx((scores.argmax(1) == labels).mean())
    assert suspects(as_written("classify", *files[:2], files[3])) == {"missing_shard"}


def test_checkpoints_of_a_detector():
    truth, detections = loose_scenes(0)
    files = [
        write_json(f"{name}.json", [d | {"score": d["score"] * factor} for d in detections])
        for name, factor in (("early", 0.5), ("late", 0.7), ("best", 1))
    ]
    assert "images_split" in suspects(as_written("detect", save(truth, [])[0], *files))


@pytest.mark.parametrize("pattern", ["rank{}.json", "dets_{}.json", "part-{:05}-of-00008.json"])
@pytest.mark.parametrize("dealt", [False, True])
def test_any_missing_shard_of_detections(pattern, dealt, tmp_path):
    for missing in (0, 3, 7):
        files = detection_shards(pattern, [n for n in range(8) if n != missing], dealt)
        names_show_it = missing == 3 or "-of-" in pattern or (missing, pattern[:4]) == (0, "rank")
        codes = suspects(as_written("detect", *files))
        assert ("missing_shard" if names_show_it else "shard_sized_gap") in codes, missing
        for name in files:
            (tmp_path / name).unlink()
    assert not suspects(report("detect", *detection_shards(pattern, range(8), dealt)))


def test_a_second_baseline():
    new, first, second = (saved(f"{name}.npz", logits(n), LABELS) for n, name in enumerate("abc"))
    baselines = "--baseline", first, "--baseline", second
    assert "--baseline takes one value" in refusal("classify", new, *baselines)
    assert report("classify", new, *baselines[:2], *baselines[:2])["comparison"]["paired"]
