"""Label maps, anomaly maps and panoptic segments are listed, paired and decoded by one rule."""

import gzip
import os
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import jaccard_score, roc_auc_score

import evalkit
from commands import refusal, report, write_json, write_text

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(0)
MASKS = (RNG.random((4, 6, 8)) < 0.3).astype(np.uint8)
PREDS = MASKS ^ (RNG.random(MASKS.shape) < 0.1)
ORACLES = {"segment": ("iou", jaccard_score), "anomaly": ("pixel_auroc", roc_auc_score)}
both_commands = pytest.mark.parametrize("command", list(ORACLES))


def assert_scored(command, document, truth=MASKS, preds=PREDS):
    metric, oracle = ORACLES[command]
    assert document["metrics"][metric] == pytest.approx(oracle(truth.ravel(), preds.ravel()))
    assert document["counts"]["images"] == len(truth)


def save(pattern, maps):
    for number, values in enumerate(maps):
        path = Path(pattern.format(number))
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".npy":
            np.save(path, values)
        else:
            Image.fromarray(values).save(path)


@pytest.fixture
def piped():
    """Gives the path of a pipe that holds a small file's bytes, as the shell's <(...) does."""
    descriptors = []

    def pipe(content):
        read_end, write_end = os.pipe()
        os.write(write_end, content)
        os.close(write_end)
        descriptors.append(read_end)
        return f"/dev/fd/{read_end}"

    yield pipe
    for descriptor in descriptors:
        os.close(descriptor)


@both_commands
@pytest.mark.parametrize("ending", ["png", "npy"])
def test_a_pipe_is_read_once(command, ending, piped):
    save(f"truth.{ending}", MASKS[:1])
    save(f"preds.{ending}", PREDS[:1])
    pipes = [piped(Path(f"{side}.{ending}").read_bytes()) for side in ("truth", "preds")]
    assert_scored(command, report(command, *pipes), MASKS[:1], PREDS[:1])


def test_volumes_through_pipes(piped):
    truth = nibabel.Nifti1Image(MASKS, np.eye(4)).to_bytes()
    preds = nibabel.Nifti2Image(PREDS, np.eye(4)).to_bytes()
    document = report("segment", piped(gzip.compress(truth)), piped(preds))
    assert_scored("segment", document, MASKS[None], PREDS[None])


@both_commands
@pytest.mark.parametrize(("wanted", "other"), [("png", "npy"), ("npy", "png")])
def test_a_suffix_with_an_extension_picks_that_type(command, wanted, other):
    save("truth/{}.png", MASKS)
    save("preds/{}_out." + wanted, PREDS)
    save("preds/{}_out." + other, MASKS)
    assert_scored(command, report(command, "truth", "preds", "--pred-suffix", f"_out.{wanted}"))


def test_label_maps_of_another_type_are_not_taken_for_copies_of_their_namesakes():
    for side, maps in (("truth", MASKS), ("preds", PREDS)):
        save(side + "/day/{}.png", maps[:2])
        save(side + "/night/{}.npy", maps[2:])
    assert "night/0.npy" in refusal("segment", "truth", "preds")


@pytest.mark.parametrize("ending", ["jpg", "gif"])
def test_maps_of_good_images_are_not_lost_for_their_type(ending):
    save("truth/crack/{}.png", MASKS)
    save("preds/crack/{}.npy", PREDS)
    save("preds/crack/{}.jpg", PREDS)  # photographs are no loss
    assert_scored("anomaly", report("anomaly", "truth", "preds"))
    save("preds/good/1{}." + ending, PREDS)
    assert f"good/10.{ending}" in refusal("anomaly", "truth", "preds")


@both_commands
def test_a_list_of_images_with_one_channel_last(command):
    document = getattr(evalkit, command)(list(MASKS[..., None]), PREDS).to_dict()
    assert_scored(command, document)


@both_commands
def test_empty_shards_and_batches_add_no_images(command):
    np.save("truth.npy", MASKS)
    np.save("rank_0.npy", PREDS)
    np.save("rank_1.npy", np.array([]))
    assert_scored(command, report(command, "truth.npy", "rank_0.npy", "rank_1.npy"))
    batches = [MASKS[:3], MASKS[:0], MASKS[3:]]
    assert_scored(command, getattr(evalkit, command)(batches, PREDS).to_dict())
    assert "its shape is (0,)" in refusal(command, "rank_1.npy", "rank_0.npy")


def test_labels_among_probabilities_are_refused_in_tensors_as_in_folders():
    mixed = [PREDS[0], *(PREDS[1:] * 0.8)]
    save("truth/{}.npy", MASKS)
    save("preds/{}.npy", mixed)
    assert "differs from the first image" in refusal("segment", "truth", "preds")
    with pytest.raises(evalkit.InputError, match="differs from the first image"):
        evalkit.segment(MASKS, mixed)


def test_only_label_maps_may_come_in_two_shards():
    save("truth/{}.png", MASKS)
    save("first/{}.png", PREDS)
    save("second/{}.png", MASKS[:1])
    assert_scored("segment", report("segment", "truth", "first", "second"))
    assert "in an earlier folder too" in refusal("anomaly", "truth", "first", "second")


@pytest.mark.parametrize(
    "arguments",
    [
        ("segment", "truth", "preds"),
        ("segment", "truth", "preds", "--colors", "colours.txt"),
        ("anomaly", "preds", "truth"),
        ("anomaly", "truth", "preds"),
        ("segment", "truth.json", "preds.json"),
    ],
)
def test_a_map_that_is_only_in_the_alpha_channel_is_refused(arguments):
    rgba = np.zeros((*MASKS[0].shape, 4), np.uint8)
    rgba[..., 3] = 255 * PREDS[0]
    save("truth/0.png", MASKS[:1])
    save("preds/0.png", [rgba])
    write_text("colours.txt", "air 0 0 0\nthing 255 255 255")
    for side, segments in (("truth", [{"id": 1, "category_id": 1}]), ("preds", [])):
        annotation = {"image_id": 0, "file_name": "0.png", "segments_info": segments}
        categories = [{"id": 1, "name": "thing", "isthing": 1}]
        write_json(f"{side}.json", {"annotations": [annotation], "categories": categories})
    assert "only in the alpha channel" in refusal(*arguments)
