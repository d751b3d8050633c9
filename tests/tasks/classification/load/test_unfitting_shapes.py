"""Sides whose shapes do not fit are refused, and never end in a traceback."""

import numpy as np
import pytest
from small_classifier import FILES, GUESS, LOGITS, NAMES, TRUE, table

from commands import refusal

pytestmark = pytest.mark.usefixtures("folder")


def test_a_repeated_id_beside_a_shorter_truth():
    preds = table(id=[*FILES, FILES[0]], prediction=[*GUESS, GUESS[0]])
    assert "the lengths differ" in refusal("classify", preds, table("truth.csv", label=TRUE))


def test_a_matrix_of_class_names():
    np.save("logits.npy", LOGITS)
    np.save("truth.npy", NAMES[TRUE][:, None])
    message = refusal("classify", "logits.npy", "truth.npy", "--names", ",".join(NAMES))
    assert "one class name for each example" in message
