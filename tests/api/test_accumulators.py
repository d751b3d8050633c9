"""Any batching, and any merging, gives the one-shot result."""

import numpy as np
import pytest
import torch

import evalkit
from scenes import coco_numbers, loose_scenes, oracle, per_image, random_scenes

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def fed(make, seed, *sides, **keywords):
    """Random batches, empty ones too, into two accumulators that are then merged."""
    cuts = np.sort(np.random.default_rng(seed).integers(0, len(sides[0]) + 1, 5)).tolist()
    first, second = make(**keywords), make(**keywords)
    for number, (start, stop) in enumerate(zip([0, *cuts], [*cuts, None], strict=True)):
        (first if number < 3 else second).update(*(side[start:stop] for side in sides))
    return first.merge(second).compute()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", [(40,), (40, 1), (40, 2), (40, 7), "multilabel", "indices"])
@pytest.mark.parametrize("seed", range(3))
def test_classification(shape, seed, device):
    torch.manual_seed(seed)
    preds = torch.randn((40, 3) if isinstance(shape, str) else shape).round(decimals=1)
    labels = torch.randint(max(preds[0].numel(), 2), (40,))
    if shape == "multilabel":
        labels = torch.randint(2, (40, 3))
    preds = preds.argmax(1) if shape == "indices" else preds
    result = fed(evalkit.ClassificationAccumulator, seed, preds.to(device), labels, device="cpu")
    assert result.to_dict() == evalkit.classify(preds, labels, device="cpu").to_dict()


def test_logits_that_look_like_probabilities_in_one_batch_stay_logits():
    accumulator = evalkit.ClassificationAccumulator()
    accumulator.update(torch.tensor([0.2, 0.3]), torch.tensor([1, 1]))
    assert accumulator.compute().metrics["accuracy"] == 0
    accumulator.update(torch.tensor(-3.0), torch.tensor(0))
    assert accumulator.compute().metrics["accuracy"] == 1
    accumulator.reset()
    with pytest.raises(evalkit.InputError, match="no examples"):
        accumulator.compute()


def test_a_batch_is_copied_without_its_graph_and_stays_on_its_device():
    accumulator, weight = evalkit.ClassificationAccumulator(), torch.eye(2, requires_grad=True)
    logits, labels = weight * 3, torch.tensor([0, 1])
    accumulator.update(logits, labels)
    labels.zero_()
    assert accumulator.compute().metrics["accuracy"] == 1
    assert not accumulator._parts[0][0][0].requires_grad
    accumulator.update(logits.to("meta"), labels.to("meta"))  # any copy to the host would raise
    assert accumulator._parts[1][0][0].is_meta


def test_a_repeated_id_counts_once_and_a_reused_one_is_refused():
    accumulator = evalkit.ClassificationAccumulator()
    accumulator.update([0, 1, 1], [0, 1, 0], ids=["a", "b", "c"])
    accumulator.update([1], [0], ids=["c"])
    assert accumulator.compute().metrics["accuracy"] == 2 / 3
    accumulator.update([1], [1], ids=["a"])
    with pytest.raises(evalkit.InputError, match="'a' comes twice"):
        accumulator.compute()


def test_a_bad_batch_or_option_is_refused_at_once():
    with pytest.raises(evalkit.InputError, match="3 predictions and 2 labels"):
        evalkit.ClassificationAccumulator().update(torch.zeros(3, 2), [0, 1])
    with pytest.raises(evalkit.InputError, match="boxes"):
        evalkit.BoxAccumulator().update([{"labels": []}], [{"labels": []}])
    with pytest.raises(evalkit.InputError, match="expected"):
        evalkit.BoxAccumulator(gates="map is good")
    with pytest.raises(TypeError, match="only another"):
        evalkit.BoxAccumulator().merge(evalkit.MaskAccumulator())


@pytest.mark.parametrize("seed", range(10))
def test_boxes_equal_pycocotools(seed):
    truth, detections = random_scenes(seed)
    names = {category["id"]: category["name"] for category in truth["categories"]}
    sides = (side[::-1] for side in per_image(truth, detections))  # ids, not order, break ties
    result = fed(evalkit.BoxAccumulator, seed, *sides, box_format="xywh", names=names)
    expected = coco_numbers(oracle(truth, detections))
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("device", DEVICES)
def test_masks_equal_pycocotools_and_the_function(device):
    truth, detections = loose_scenes(0, images=5, masks=True)
    for record in detections:
        del record["bbox"]
    preds, targets = per_image(truth, detections, masks=True)
    moved = [{key: value.to(device) for key, value in entry.items()} for entry in preds]
    result = fed(evalkit.MaskAccumulator, 0, moved, targets)
    expected = coco_numbers(oracle(truth, detections, "segm"))
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert result.metrics == evalkit.segment(targets, preds).metrics


def test_masks_that_are_empty_or_full_and_images_without_any():
    def image(*fills):
        masks = torch.tensor(fills).reshape(-1, 1, 1).expand(-1, 4, 5).bool()
        return {"masks": masks, "labels": torch.ones(len(fills)).long()}

    accumulator = evalkit.MaskAccumulator()
    preds = [image(0, 1, 0) | {"scores": [1, 1, 1]}, image() | {"scores": []}]
    accumulator.update(preds, [image(1), image()])
    assert [accumulator.compute().metrics[name] for name in ("tp", "fp", "fn")] == [1, 2, 0]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backend", ["auto", "torch"])
@pytest.mark.parametrize("form", ["scores", "small scores", "labels", "probabilities", "logits"])
def test_label_maps(form, backend, device):
    torch.manual_seed(0)
    labels = torch.randint(2, (9, 6, 8)).to(torch.uint8)
    labels[:, 0] = 255
    preds = {
        "scores": torch.randn(9, 3, 6, 8).bfloat16(),
        "small scores": torch.randn(9, 3, 3, 4),
        "labels": torch.randint(3, (9, 6, 8)),
    }.get(form, torch.rand(9, 1, 6, 8))
    if form in ("probabilities", "logits"):
        preds[0] = preds[0].round()  # alone, this one is labels, and most others probabilities
        preds[-1] -= int(form == "logits")
    options = {"resize": form == "small scores", "backend": backend}
    result = fed(evalkit.LabelMapAccumulator, 1, preds.to(device), labels.to(device), **options)
    found, due = result.to_dict(), evalkit.segment(labels, preds, **options).to_dict()
    if form == "labels":  # the two take their sides in opposite orders, and each says its own
        assert "comes second" in found["display"]["notes"].pop(1)
        assert "comes first" in due["display"]["notes"].pop(1)
    assert found == due


def test_gates_from_an_iterator_are_kept_and_a_baseline_is_a_report():
    accumulator = evalkit.ClassificationAccumulator(gates=iter(["accuracy == 1"]), beta="2")
    accumulator.update([0, 1], [0, 0])
    assert not accumulator.compute().passed
    with pytest.raises(evalkit.InputError, match="only a saved report"):
        evalkit.ClassificationAccumulator(baseline=[0, 1])


def test_batches_whose_sides_do_not_belong_together_are_refused():
    preds, targets = per_image(*loose_scenes(0, images=2))
    preds = [entry | {"image_id": n} for entry, n in zip(preds, (2, 1), strict=True)]
    with pytest.raises(evalkit.InputError, match="one order"):
        evalkit.BoxAccumulator().update(preds, targets)
    maps = torch.zeros(4, 8, 8).long()
    with pytest.raises(evalkit.InputError, match="4 predictions and 1"):
        evalkit.LabelMapAccumulator().update(maps, maps[:1])
