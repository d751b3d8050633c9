"""The synthetic outputs of a classifier on 60 examples, and a way to save them as a table."""

import numpy as np
from scipy.special import softmax
from sklearn import metrics as sk

from commands import (
    report,
    write_csv,
)

RNG = np.random.default_rng(0)
NAMES = np.array(["cat", "dog", "émeu"])
TRUE = RNG.integers(0, 3, 60)
LOGITS = RNG.normal(size=(60, 3)) + 2 * np.eye(3)[TRUE]
GUESS, PROBS = LOGITS.argmax(1), softmax(LOGITS, 1)
ACCURACY = sk.accuracy_score(TRUE, GUESS)
FILES = [f"img{n}.jpg" for n in range(60)]
BINARY = (TRUE > 0) * 1
SCORE = (1 - PROBS[:, 0]).round(3)


def table(name="val.csv", **columns):
    return write_csv(name, list(columns), zip(*columns.values(), strict=True))


def accuracy(*args):
    return report("classify", *args)["metrics"]["accuracy"]
