"""Sequences with a class for each token."""

import numpy as np
import pytest
from sklearn import metrics as sk
from small_classifier import ACCURACY, GUESS, LOGITS, NAMES, TRUE, accuracy

from commands import (
    advice,
    refusal,
    write_json,
)

pytestmark = pytest.mark.usefixtures("folder")


def test_tokens():
    labels, logits = (
        np.where(np.arange(60) % 7, TRUE, -100).reshape(6, 10),
        LOGITS.reshape(6, 10, 3),
    )
    kept = labels.ravel() >= 0
    for scores in (logits, logits.swapaxes(1, 2), logits.argmax(2)):
        np.savez("val.npz", predictions=scores, label_ids=labels)
        flag = (
            advice(refusal("classify", "val.npz"), "--ignore-index")
            if scores.ndim == 3
            else ("--ignore-index", -100)
        )
        assert accuracy("val.npz", *flag) == sk.accuracy_score(TRUE[kept], GUESS[kept])


@pytest.mark.parametrize("classes", [NAMES, np.arange(3)])
def test_a_list_of_tokens_in_each_row(classes):
    true, predicted = (np.split(classes[side], [5, 17, 40]) for side in (TRUE, GUESS))
    rows = [
        {"labels": a.tolist(), "predictions": b.tolist()}
        for a, b in zip(true, predicted, strict=True)
    ]
    assert accuracy(write_json("val.json", rows)) == ACCURACY
