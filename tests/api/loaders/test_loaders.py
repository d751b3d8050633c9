"""Detectors and segmenters over a DataLoader, on synthetic data."""

from types import SimpleNamespace

import pytest
import torch
from sklearn.metrics import jaccard_score
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import evalkit
from commands import manual_example
from scenes import coco_numbers, loose_scenes, oracle, per_image, random_scenes


class Replay(nn.Module):
    """Has torchvision's signature. Each image holds the position of its detections."""

    def __init__(self, detections, wrap=lambda found: found):
        super().__init__()
        self.detections, self.wrap = detections, wrap

    def forward(self, images, targets=None):
        assert (type(images), targets, self.training) == (list, None, False)
        assert not torch.is_grad_enabled()
        return self.wrap([self.detections[int(image[0, 0, 0])] for image in images])


def photos(targets):
    return [(torch.full((3, 4 + n, 5), n), target) for n, target in enumerate(targets)]


def batched(targets, **options):
    return DataLoader(
        photos(targets), 2, collate_fn=lambda batch: tuple(zip(*batch, strict=True)), **options
    )


def names_of(truth):
    return {category["id"]: category["name"] for category in truth["categories"]}


def assert_equals_pycocotools(report, *scenes):
    due = coco_numbers(oracle(*scenes))
    assert {name: report[name] for name in due} == pytest.approx(due, abs=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_boxes_equal_pycocotools_in_any_order(seed):
    scenes = random_scenes(seed, images=9)
    preds, targets = per_image(*scenes)
    model, loader = Replay(preds), batched(targets, shuffle=True)
    report = evalkit.evaluate_detector(model, loader, box_format="xywh", names=names_of(scenes[0]))
    assert_equals_pycocotools(report, *scenes)
    assert model.training
    keywords = {"box_format": "xywh", "names": names_of(scenes[0]), "baseline": report}
    assert evalkit.evaluate_detector(model, loader, gates="map >= baseline", **keywords).passed


def test_masks_equal_pycocotools():
    truth, detections = loose_scenes(0, images=5, masks=True)
    detections = [{k: v for k, v in record.items() if k != "bbox"} for record in detections]
    preds, targets = per_image(truth, detections, masks=True)
    report = evalkit.evaluate_detector(Replay(preds), batched(targets), masks=True)
    assert_equals_pycocotools(report, truth, detections, "segm")


def test_the_manuals_detector_with_an_image_that_has_only_an_id():
    truth, detections = loose_scenes(1, images=5)
    truth["annotations"] = [record for record in truth["annotations"] if record["image_id"] != 1]
    preds, targets = per_image(truth, detections)
    for entry in (*preds, *targets):
        entry["boxes"][:, 2:] += entry["boxes"][:, :2]
    given = {"dataset": photos([{"image_id": 1}, *targets[1:]]), "names": names_of(truth)}
    example = manual_example("frameworks.md", "zip(*batch)", model=Replay(preds), **given)
    assert_equals_pycocotools(example["report"], truth, detections)


def test_other_outputs_need_postprocess():
    scenes = loose_scenes(2, images=5)
    preds, targets = per_image(*scenes)

    def run(wrap, **keywords):
        model = Replay(preds, wrap)
        return evalkit.evaluate_detector(model, batched(targets), box_format="xywh", **keywords)

    def unwrap(output, batch):
        assert len(output["found"]) == len(batch[1])
        return output["found"]

    assert_equals_pycocotools(run(lambda found: ({}, found)), *scenes)  # as in TorchScript
    assert_equals_pycocotools(run(lambda found: {"found": found}, postprocess=unwrap), *scenes)
    with pytest.raises(evalkit.InputError, match=r"(?s)returns a dict.*postprocess="):
        run(lambda found: {"found": found})
    with pytest.raises(evalkit.InputError, match="lists of one length"):
        run(lambda found: found[:1])
    with pytest.raises(TypeError, match="postprocess"):
        run(list, postprocess="boxes")


def test_targets_that_a_detector_cannot_be_scored_on():
    image, boxes = torch.zeros(3, 4, 4), torch.tensor([[0.0, 0, 2, 2]])
    stacked = DataLoader([(image, {"boxes": boxes, "labels": torch.tensor([1])})])
    with pytest.raises(evalkit.InputError, match="collate_fn"):
        evalkit.evaluate_detector(nn.Identity(), stacked)
    processed = {"pixel_values": image[None], "labels": [{"class_labels": [1], "boxes": boxes}]}
    with pytest.raises(evalkit.InputError, match="image processor"):
        evalkit.evaluate_detector(nn.Identity(), [processed])
    in_fractions = {"boxes": boxes / 4, "labels": [1], "orig_size": (4, 4)}
    with pytest.raises(evalkit.InputError, match="made for training"):
        evalkit.evaluate_detector(nn.Identity(), [([image], [in_fractions])])
    with pytest.raises(evalkit.InputError, match="boundary does not apply without masks=True"):
        evalkit.evaluate_detector(nn.Identity(), [], boundary=True)
    with pytest.raises(evalkit.InputError, match="masks=True"):
        evalkit.evaluate_segmenter(nn.Identity(), [([image], [{"masks": image}])])


class Segmenter(nn.Module):
    def __init__(self, wrap, stride=1):
        super().__init__()
        torch.manual_seed(0)
        self.layer, self.wrap = nn.Conv2d(3, 3, 1, stride), wrap

    def forward(self, pixel_values):
        return self.wrap(self.layer(pixel_values))


GENERATOR = torch.Generator().manual_seed(0)
IMAGES = torch.randn(5, 3, 16, 24, generator=GENERATOR)
MAPS = torch.randint(3, (5, 16, 24), generator=GENERATOR)
LOADER = DataLoader(TensorDataset(IMAGES, MAPS), 2)


def miou(model, maps=MAPS):
    scores = nn.functional.interpolate(model.layer(IMAGES), maps.shape[1:], mode="bilinear")
    return pytest.approx(jaccard_score(maps.ravel(), scores.argmax(1).ravel(), average="macro"))


@pytest.mark.parametrize(
    ("wrap", "stride"),
    [
        (lambda scores: scores, 1),
        (lambda scores: {"aux": -scores, "out": scores}, 1),
        (lambda scores: SimpleNamespace(logits=scores), 4),
    ],
)
def test_label_maps_equal_scikit_learn(wrap, stride):
    model = Segmenter(wrap, stride)
    example = manual_example("frameworks.md", "evaluate_segmenter", model=model, loader=LOADER)
    assert example["report"]["miou"] == miou(model)
    for keys in (("pixel_values", "labels"), ("pixel_values", "mask")):
        batches = [dict(zip(keys, batch, strict=True)) for batch in LOADER]
        assert evalkit.evaluate_segmenter(model, batches)["miou"] == miou(model)


@pytest.mark.parametrize(
    ("wrap", "maps"),
    [
        (lambda scores: {"out": scores}, MAPS),
        (lambda scores: SimpleNamespace(logits=scores), MAPS[:, :12]),
    ],
)
def test_other_sizes_are_scaled_only_on_request(wrap, maps):
    model = Segmenter(wrap, 4)
    with pytest.raises(evalkit.InputError, match="--resize"):
        evalkit.evaluate_segmenter(model, [(IMAGES, maps)])
    report = evalkit.evaluate_segmenter(model, [(IMAGES, maps)], resize=True)
    assert report["miou"] == miou(model, maps)


def test_a_segmenter_with_several_outputs_needs_postprocess():
    model = Segmenter(lambda scores: (-scores, scores))
    with pytest.raises(evalkit.InputError, match="postprocess="):
        evalkit.evaluate_segmenter(model, LOADER)
    report = evalkit.evaluate_segmenter(model, LOADER, postprocess=lambda out, _: out[1].argmax(1))
    assert report["miou"] == miou(model)
