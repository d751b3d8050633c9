"""`EvalkitMetric` under the real torchmetrics and Lightning, on synthetic data."""

import json
import math
import pickle

import lightning
import pytest
import torch
from sklearn import metrics
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics import MetricCollection, MetricTracker
from torchmetrics.classification import MulticlassAccuracy

import evalkit
from commands import ROOT, launch, manual_example
from evalkit.torchmetrics import EvalkitMetric
from scenes import coco_numbers, loose_scenes, oracle, per_image

GENERATOR = torch.Generator().manual_seed(0)
LABELS = torch.randint(3, (41,), generator=GENERATOR)
LOGITS = torch.randn(41, 3, generator=GENERATOR) + nn.functional.one_hot(LABELS)
BATCHES = list(zip(LOGITS.split(8), LABELS.split(8), strict=True))
QUIET = {
    "accelerator": "cpu",
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


def f1(logits=LOGITS, labels=LABELS):
    return pytest.approx(metrics.f1_score(labels, logits.argmax(1), average="macro"))


def metric_of(names="macro_f1", **keywords):
    return EvalkitMetric(evalkit.ClassificationAccumulator(**keywords), names)


def floats(values):
    return {name: float(value) for name, value in values.items()}


def test_the_manuals_collection():
    example = manual_example("frameworks.md", "MetricCollection(", logits=LOGITS, labels=LABELS)
    recall = metrics.recall_score(LABELS, LOGITS.argmax(1), average=None)[2]
    assert floats(example["values"]) == {"val/macro_f1": f1(), "val/recall/crack": recall}


def test_a_collection_keeps_its_metrics_and_its_clones_apart():
    shared = evalkit.ClassificationAccumulator()
    train = MetricCollection(
        {
            "f1": EvalkitMetric(shared, "macro_f1"),
            "n": EvalkitMetric(shared, "support/1"),
            "kept": metric_of("accuracy", ignore_index=0),
            "theirs": MulticlassAccuracy(3, average="micro"),
        }
    )
    validation, hits = train.clone(prefix="val/"), LOGITS.argmax(1).eq(LABELS).double()
    due = {
        "f1": f1(),
        "n": LABELS.eq(1).sum().item(),
        "kept": pytest.approx(hits[LABELS != 0].mean().item()),
        "theirs": pytest.approx(hits.mean().item()),
    }
    for _ in range(2):
        for logits, labels in BATCHES:
            train.update(preds=logits, target=labels)
            validation.update(-logits, labels)
        assert floats(train.compute()) == due
        assert floats(pickle.loads(pickle.dumps(train)).compute()) == due
        assert validation.compute()["val/f1"].item() == f1(-LOGITS)
        train.reset()
        validation.reset()


def test_a_compute_group_that_was_forced_is_refused():
    collection = MetricCollection({"a": metric_of(), "b": metric_of()}, compute_groups=[["a", "b"]])
    collection(*BATCHES[0])
    collection.update(*BATCHES[1])
    with pytest.raises(evalkit.InputError, match="compute group"):
        collection.compute()


def test_forward_gives_the_batchs_value_and_counts_it_once():
    metric = metric_of(slices={"g": ["a"] * 20 + ["b"] * 21}, gates="accuracy > 0.99", strict=True)
    for logits, labels in BATCHES:
        assert metric(logits.clone().requires_grad_(), labels).item() == f1(logits, labels)
    assert metric.compute().item() == f1()
    assert (metric.report().confusion.counts.sum(), metric.report().passed) == (41, False)


def test_a_batch_with_nothing_to_score_is_nan_and_a_bad_one_is_refused():
    metric = metric_of(ignore_index=-100)
    assert math.isnan(metric(LOGITS[:2], torch.tensor([-100, -100])))
    metric(LOGITS, LABELS)
    assert metric.compute().item() == f1()
    assert math.isnan(metric(LOGITS * math.nan, LABELS))
    with pytest.raises(evalkit.InputError, match="not a finite number"):
        metric.compute()


def test_boxes_and_label_maps():
    scenes = loose_scenes(0)
    boxes = EvalkitMetric(evalkit.BoxAccumulator(box_format="xywh"))
    for guess, target in zip(*per_image(*scenes), strict=True):
        assert 0 <= boxes([guess], [target])["map"] <= 1
    due = {k: math.nan if v is None else v for k, v in coco_numbers(oracle(*scenes)).items()}
    assert {name: boxes.compute()[name].item() for name in due} == pytest.approx(due, nan_ok=True)
    pixels = EvalkitMetric(evalkit.LabelMapAccumulator(), "miou").clone()
    miou = pytest.approx(metrics.jaccard_score(LABELS[:40], LOGITS[:40].argmax(1), average="macro"))
    assert pixels(LOGITS[:40].T.reshape(1, 3, 5, 8), LABELS[:40].reshape(1, 5, 8)).item() == miou
    assert pixels.compute().item() == miou


def test_merging_and_tracking():
    first, second, tracker = metric_of(), metric_of(), MetricTracker(metric_of(), maximize=True)
    first.update(LOGITS[:9], LABELS[:9])
    first.compute()
    second.update(LOGITS[9:], LABELS[9:])
    first.merge_state(second)
    assert first.compute().item() == f1()
    for logits in (LOGITS, -LOGITS):
        tracker.increment()
        tracker.update(logits, LABELS)
    assert tracker.compute_all().tolist() == [f1(), f1(-LOGITS)]


def test_mistakes():
    with pytest.raises(TypeError, match="accumulator"):
        EvalkitMetric(evalkit.BoxAccumulator)
    with pytest.raises(TypeError, match="metrics"):
        metric_of([])
    with pytest.raises(KeyError, match="Did you mean 'macro_f1'"):
        metric_of("macro_f_1")(LOGITS, LABELS)
    metric = metric_of()
    metric.update(torch.tensor([12, 97, 55]), torch.tensor([0, 1, 1]))
    with pytest.warns(UserWarning, match="stray_predictions"):
        metric.compute()


def test_lightning_logs_each_epoch_on_its_own():
    class Trained(manual_example("frameworks.md", "LightningModule")["Classifier"]):
        def __init__(self):
            super().__init__(nn.Linear(3, 3))
            self.steps = MetricCollection({"f1": metric_of(), "mcc": metric_of("mcc")}, prefix="t/")
            self.seen = []

        def training_step(self, batch):
            self.steps(*batch[:2])
            self.log_dict(self.steps, on_step=True, on_epoch=True)
            return nn.functional.cross_entropy(self.network(batch[0]), batch[1])

        def on_validation_end(self):
            if not self.trainer.sanity_checking:
                logged = self.trainer.callback_metrics["val/macro_f1"].item()
                self.seen.append((logged, f1(self.network(LOGITS))))

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    torch.manual_seed(0)
    module, loader = Trained(), DataLoader(TensorDataset(LOGITS, LABELS, torch.arange(41)), 8)
    trainer = lightning.Trainer(max_epochs=2, **QUIET)
    trainer.fit(module, loader, loader)
    (first, first_due), (second, second_due) = module.seen
    assert first_due == first != second == second_due
    assert module.report.confusion.counts.sum() == 41
    assert trainer.callback_metrics["t/f1_epoch"].item() == f1()
    assert trainer.callback_metrics["t/f1_step"].item() == f1(*BATCHES[-1])


def test_two_ranks_count_each_sample_once(folder, monkeypatch):
    torch.save((LOGITS, LABELS), "data.pt")
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}:{ROOT / 'tests'}")
    for output, message, status in launch(2, ROOT / "tests/integration/lightning_ranks.py"):
        assert status == 0, message
        found = json.loads(output.splitlines()[-1])
        assert "41 predictions and 40 labels" in found.pop("bad")
        assert "count twice" in found.pop("without_ids")
        assert found == {"logged": f1(), "examples": 41, "one_rank": [f1(*BATCHES[0]), f1()]}
