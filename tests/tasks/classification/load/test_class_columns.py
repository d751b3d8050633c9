"""A truth with a named column for each class, beside scores whose columns have no names."""

import numpy as np
import pytest
from sklearn import metrics as sk
from small_classifier import ACCURACY, LOGITS, NAMES, PROBS, TRUE

from commands import refusal, report, write_csv

pytestmark = pytest.mark.usefixtures("folder")


def one_hot_truth(order):
    return write_csv("truth.csv", NAMES[order], np.eye(3, dtype=int)[TRUE][:, order])


@pytest.mark.parametrize("model_order", [[0, 1, 2], [2, 0, 1]])
def test_pred_names_hold_when_names_reorder_the_truth(model_order):
    np.save("logits.npy", LOGITS[:, model_order])
    flags = "--names", ",".join(NAMES), "--pred-names", ",".join(NAMES[model_order])
    metrics = report("classify", "logits.npy", one_hot_truth([1, 0, 2]), *flags)["metrics"]
    assert metrics["accuracy"] == ACCURACY
    assert metrics["log_loss"] == pytest.approx(sk.log_loss(TRUE, PROBS))


@pytest.mark.parametrize("width", [2, 4])
def test_scores_of_another_width_are_refused(width):
    np.save("logits.npy", np.column_stack([LOGITS, np.full(60, 9.0)])[:, :width])
    message = refusal(
        "classify", "logits.npy", one_hot_truth([0, 1, 2]), "--names", ",".join(NAMES)
    )
    assert f"the columns differ: logits.npy has {width} and truth.csv has 3" in message
