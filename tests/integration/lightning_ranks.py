"""Run by each rank of test_torchmetrics_metric.py: it prints what it got, as JSON."""

import json
import os
import warnings

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

import evalkit
from commands import manual_example
from evalkit.torchmetrics import EvalkitMetric


def results(rank):
    logits, labels = torch.load("data.pt")
    ids = torch.arange(len(labels))
    module = manual_example("frameworks.md", "LightningModule")["Classifier"](torch.nn.Identity())
    trainer = lightning.Trainer(
        accelerator="cpu", devices=2, strategy="ddp", logger=False, enable_progress_bar=False
    )
    loader = DataLoader(TensorDataset(logits, labels, ids), 8)
    found = {
        "logged": trainer.validate(module, loader, verbose=False)[0]["val/macro_f1"],
        "examples": int(module.report.confusion.counts.sum()),
        "one_rank": [],
    }
    lonely, bad, unnamed = (
        EvalkitMetric(evalkit.ClassificationAccumulator(), "macro_f1") for _ in range(3)
    )
    for rows in (slice(8), slice(8, None)):  # only one rank has news, and its forward must not wait
        if rank:
            lonely(logits[rows], labels[rows], ids[rows])
        found["one_rank"].append(lonely.compute().item())
    bad(logits, labels[rank:])
    try:
        bad.compute()
    except evalkit.InputError as error:
        found["bad"] = str(error)
    unnamed.update(logits, labels)
    with warnings.catch_warnings(record=True) as caught:
        unnamed.compute()
    return found | {"without_ids": str(caught[0].message)}


if __name__ == "__main__":
    os.environ["LOCAL_RANK"] = os.environ["RANK"]  # or Lightning would start the ranks itself
    print(json.dumps(results(int(os.environ["RANK"]))))
