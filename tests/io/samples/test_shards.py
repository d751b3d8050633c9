"""Several files of predictions in one process."""

import shutil

import numpy as np
import pytest
import torch

from commands import SAMPLES, as_written, refusal, report, warnings, write_json
from scenes import loose_scenes, one_image, per_image, random_scenes, save

LOGITS, LABELS = (torch.load(SAMPLES / name).numpy() for name in ("preds.pt", "labels.pt"))


def figures(document):
    scored = {key: count for key, count in document["counts"].items() if not key.endswith("_read")}
    return {key: document[key] for key in ("metrics", "classes", "confusion")} | scored


@pytest.mark.parametrize("seed", range(12))
def test_detections_cut_anywhere_equal_the_whole_file(seed, folder):
    command = "segment" if seed % 3 == 0 else "detect"
    truth, detections = random_scenes(seed, masks=command == "segment")
    files, third = save(truth, detections), len(detections) // 3
    parts = detections[:third], [], detections[third:]
    shards = [write_json(f"{n}.json", part) for n, part in enumerate(parts)]
    assert figures(as_written(command, files[0], *shards)) == figures(as_written(command, *files))


def test_an_image_that_padding_repeats_counts_once(folder):
    truth, detections = loose_scenes(0, images=5)
    files = save(truth, detections)
    again = [d | {"score": d["score"] * 1.003} for d in detections[::-1] if d["image_id"] == 1]
    odd = write_json("0.json", [d for d in detections if d["image_id"] % 2])
    even = write_json("1.json", [d for d in detections if not d["image_id"] % 2] + again)
    document = report("detect", files[0], odd, even)
    assert figures(document) == figures(report("detect", *files))
    assert "differed a little" in warnings(document)["repeated_samples"]
    exact = write_json("2.json", [d for d in detections if d["image_id"] == 1])
    assert figures(
        report("detect", *files, exact, "--strict", "--allow", "box_convention")
    ) == figures(document)


def test_lists_without_ids_follow_each_other(folder):
    truth, detections = loose_scenes(0)
    preds, files = per_image(truth, detections)[0], save(truth, detections)
    for number, part in enumerate((preds[:5], [], preds[5:])):
        torch.save(part, f"{number}.pt")
    document = report("detect", files[0], "0.pt", "1.pt", "2.pt", "--box-format", "xywh")
    assert document["metrics"] == report("detect", *files)["metrics"]
    assert "format differs" in refusal("detect", files[0], "0.pt", files[1])


def test_an_error_names_its_own_file_and_record(folder):
    truth, detections = loose_scenes(0)
    files = save(truth, detections)
    bad = write_json("bad.json", [detections[0], detections[1] | {"image_id": 999}])
    assert "bad.json, detection [1]" in refusal("detect", *files, bad)
    assert "given twice" in refusal("detect", *files, "./" + files[1])


@pytest.mark.parametrize("order", ["0 1", "1 0", "0 1 2"])
def test_an_error_names_its_own_file_among_tensors_and_lists(order, folder):
    truth, detections = loose_scenes(0)
    preds, files = per_image(truth, detections)[0], save(truth, detections)
    lists = [
        {key: value.tolist() for key, value in entry.items()} | {"image_id": image["id"]}
        for entry, image in zip(preds, truth["images"], strict=True)
    ]
    for number, part in enumerate((lists[:2], [preds[2] | {"image_id": 999}], lists[3:])):
        torch.save(part, f"{number}.pt")
    said = refusal("detect", files[0], *(f"{number}.pt" for number in order.split()))
    assert "1.pt, image [0], instance [0]" in said


@pytest.mark.parametrize("ranks", [2, 3])
@pytest.mark.parametrize("apart", [False, True])
def test_examples_as_a_distributed_sampler_deals_them(ranks, apart, folder):
    np.savez("all.npz", logits=LOGITS[:1999], labels=LABELS[:1999], ids=np.arange(1999))
    for rank in range(ranks):
        rows = list(torch.utils.data.DistributedSampler(range(1999), ranks, rank))
        np.savez(
            f"{rank}.npz",
            logits=LOGITS[rows],
            ids=rows,
            **{} if apart else {"labels": LABELS[rows]},
        )
    shards = [f"{rank}.npz" for rank in range(ranks)]
    document = report("classify", *shards, *["--labels", "all.npz"] * apart, "--strict")
    assert document["metrics"] == pytest.approx(report("classify", "all.npz")["metrics"], abs=1e-12)


def test_shards_without_ids_in_a_wrong_order_are_suspected(folder):
    np.save("labels.npy", LABELS)
    for rank in range(2):
        np.save(f"dealt{rank}.npy", LOGITS[rank::2])
        np.save(f"cut{rank}.npy", LOGITS[1000 * rank :][:1000])
    cut = report("classify", "cut0.npy", "cut1.npy", "--labels", "labels.npy", "--strict")
    assert cut["metrics"]["accuracy"] == 0.9725
    message = refusal("classify", "dealt0.npy", "dealt1.npy", "--labels", "labels.npy", "--strict")
    assert "in turn, accuracy would be 0.97" in message
    assert "no labels" in refusal("classify", "cut0.npy", "cut1.npy", "labels.npy")


def test_two_shards_that_pass_for_predictions_and_labels_are_suspected(folder):
    for rank in range(2):
        np.savez(f"{rank}.npz", logits=LOGITS[rank::2], labels=LABELS[rank::2])
    assert "two_sets_of_labels" in warnings(as_written("classify", "0.npz", "1.npz"))


def test_ids_that_restart_in_each_shard_are_refused(folder):
    for rank in range(3):
        np.savez(f"{rank}.npz", logits=LOGITS[rank:99:3], labels=LABELS[rank:99:3], ids=range(33))
    assert "comes twice" in refusal("classify", "0.npz", "1.npz", "2.npz")


def test_ids_that_do_not_fit_the_rows_are_not_dropped_in_silence(folder):
    np.savez("preds.npz", logits=LOGITS[:5], ids=range(4))
    np.savez("labels.npz", labels=LABELS[:5], ids=range(5))
    assert "ids_not_used" in warnings(as_written("classify", "preds.npz", "labels.npz"))


def test_folders_and_tensors_of_label_maps(folder):
    truth, predicted = SAMPLES / "maps" / "truth", SAMPLES / "maps" / "predicted"
    for number, path in enumerate(sorted(predicted.iterdir())):
        (folder / f"rank{number % 2}").mkdir(exist_ok=True)
        shutil.copy(path, f"rank{number % 2}")
    assert figures(report("segment", truth, "rank0", "rank1")) == figures(
        report("segment", truth, predicted)
    )
    true, guessed = np.random.default_rng(0).integers(0, 3, (2, 5, 4, 4))
    for name, array in (("t", true), ("p", guessed), ("a", guessed[:2]), ("b", guessed[2:])):
        np.save(name, array)
    assert figures(report("segment", "t.npy", "a.npy", "b.npy")) == figures(
        report("segment", "t.npy", "p.npy")
    )


def test_ids_in_two_spellings_are_one_set_of_examples(folder):
    (folder / "a.csv").write_text("id,pred,label\na.jpg,0,0\nb.jpg,1,1\nc.jpg,1,1\n")
    (folder / "b.csv").write_text("id,pred,label\na,0,0\nb,0,0\nc,0,0\n")
    assert as_written("classify", "a.csv", "b.csv")["metrics"]["accuracy"] == 1 / 3
    (folder / "none.csv").write_text("id,pred,label\n")
    torch.save([], "none.pt")
    assert report("classify", "none.csv", "a.csv", "none.pt")["metrics"]["accuracy"] == 1
    assert report("classify", "a.csv", "")["metrics"]["accuracy"] == 1


def test_other_masks_of_the_same_bounds_and_area_are_no_repeat(folder):
    truth, records = one_image([(1, [0, 0, 40, 40])] * 2, [(1, [0, 0, 40, 40], 0.9)] * 2)
    for number, outline in enumerate(([0, 0, 40, 0, 0, 40], [40, 40, 40, 0, 0, 40])):
        truth["annotations"][number]["segmentation"] = records[number]["segmentation"] = [outline]
        write_json(f"{number}.json", [records[number]])
    assert (
        as_written("segment", write_json("truth.json", truth), "0.json", "1.json")["metrics"]["tp"]
        == 2
    )
