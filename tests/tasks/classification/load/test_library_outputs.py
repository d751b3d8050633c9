"""Predictions and labels as timm, Hugging Face, tidymodels and torchvision lay them out."""

import numpy as np
import pytest
from sklearn import metrics as sk
from small_classifier import (
    ACCURACY,
    BINARY,
    FILES,
    GUESS,
    LOGITS,
    NAMES,
    PROBS,
    SCORE,
    TRUE,
    accuracy,
    table,
)

from commands import (
    as_written,
    refusal,
    report,
    suspects,
    warnings,
    write_json,
    write_text,
)

pytestmark = pytest.mark.usefixtures("folder")


def test_timm():
    labels = table("labels.csv", filename=FILES, label=TRUE)
    assert accuracy(table(filename=FILES, index=GUESS, logit=LOGITS.max(1)), labels) == ACCURACY
    ranked = {f"prob_{n}": column for n, column in enumerate(-np.sort(-PROBS).T)}
    assert "--include-index" in refusal("classify", table(filename=FILES, **ranked), labels)
    labels = table("labels.csv", filename=FILES, label=BINARY)
    for top in ({"prob": np.maximum(SCORE, 1 - SCORE)}, {"logit": LOGITS.max(1)}):
        assert "top_confidence" in suspects(
            as_written("classify", table(filename=FILES, **top), labels)
        )
    assert not suspects(report("classify", table(filename=FILES, prob=SCORE), labels))


def test_timms_lists_and_json():
    labels, ranks, ranked = (
        table("labels.csv", filename=FILES, label=TRUE),
        np.argsort(-PROBS),
        -np.sort(-PROBS),
    )
    assert accuracy(table(filename=FILES, index=ranks, prob=ranked), labels) == ACCURACY
    assert "--include-index" in refusal("classify", table(filename=FILES, prob=ranked), labels)
    by_file = {name: {"index": int(n), "prob": 0.9} for name, n in zip(FILES, GUESS, strict=True)}
    assert accuracy(write_json("timm.json", by_file), labels) == ACCURACY


@pytest.mark.parametrize("top", [1, 2, 3])
def test_a_hugging_face_pipeline(top):
    rankings = [
        [{"label": NAMES[n], "score": row[n]} for n in np.argsort(-row)[:top]] for row in PROBS
    ]
    found = write_json("found.json", dict(zip(FILES, rankings, strict=True)))
    assert accuracy(found, table(filename=FILES, label=NAMES[TRUE])) == ACCURACY


def test_tidymodels():
    scores = {f".pred_{name}": PROBS[:, n] for n, name in enumerate(NAMES)}
    document = report(
        "classify", table(truth=NAMES[TRUE], **{".pred_class": NAMES[GUESS]}, **scores)
    )
    assert document["metrics"]["log_loss"] == pytest.approx(sk.log_loss(TRUE, PROBS))


def test_a_folder_for_each_class():
    paths = [f"{NAMES[n]}/{(TRUE[:row] == n).sum()}.jpg" for row, n in enumerate(TRUE)]
    for path in paths:
        write_text(f"val/{path}", "")
    by_path = table(path=[f"/data/val/{path}" for path in paths], prediction=NAMES[GUESS])
    assert accuracy(by_path, "val", "--strict") == ACCURACY
    np.save("logits.npy", LOGITS[np.argsort(paths)])
    assert accuracy("logits.npy", "val", "--strict") == ACCURACY
    write_text("val/stray.jpg", "")
    assert "stray.jpg" in warnings(as_written("classify", by_path, "val"))["unused_files"]
