"""Class names that are spelled in several ways, or that may not be classes."""

import numpy as np
import pytest
from small_classifier import ACCURACY, GUESS, NAMES, TRUE, accuracy, table

from commands import (
    advice,
    as_written,
    refusal,
    report,
    warnings,
)

pytestmark = pytest.mark.usefixtures("folder")


def test_spellings_of_a_class():
    spelled = np.array(["Cat", "DOG", "e\u0301meu"])
    document = report("classify", table(label=NAMES[TRUE], prediction=spelled[GUESS]), "--strict")
    assert document["metrics"]["accuracy"] == ACCURACY
    assert [row["name"] for row in document["classes"]] == list(NAMES)
    assert "'cat' and 'Cat'" in warnings(document)["names_merged"]
    assert accuracy(table(label=["a", "A"], prediction=["a", "a"])) == 0.5
    apart = table(label=["Polish", "polish"], prediction=["polish", "polish"])
    assert accuracy(apart, "--names", "Polish,polish") == 0.5


def test_a_misspelled_class_is_suspected():
    file = table(label=NAMES[TRUE], prediction=np.array(["cat", "dogs", "émeu"])[GUESS])
    message = warnings(as_written("classify", file))["names_differ"]
    assert accuracy(file, *advice(message, "--class-map"), "--strict") == ACCURACY


def test_na_as_a_class_or_a_gap():
    regions = np.array(["EU", "NA", "SA"])
    document = report("classify", table(label=regions[TRUE], prediction=regions[GUESS]), "--strict")
    assert document["metrics"]["accuracy"] == ACCURACY
    assert "missing_or_class" in warnings(document)
    gap = table(label=["a", "NA", "b"], prediction=["a", "b", "b"])
    assert "missing value" in refusal("classify", gap)
    assert accuracy(gap, "--names", "a,b,NA") == 2 / 3
