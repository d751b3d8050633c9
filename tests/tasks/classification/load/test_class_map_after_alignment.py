"""--class-map comes after the alignment, so it changes nothing but the classes that it maps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalkit
from commands import report, write_csv

NAMES = np.array(["cat", "dog", "emu"])


class Frame(dict):
    """As much of a data frame as evalkit needs."""

    columns = ()


def forms(labels, scores, order):
    """The same model as users save it: predictions, truth, keywords, and the name of each class."""
    top = scores.argmax(axis=1)
    numbers = ["0", "1", "2"]

    def columns(names):
        return Frame({f"prob_{names[n]}": scores[:, n] for n in order})

    def text(values):
        return Frame(label=NAMES[values].tolist())

    with_gap = np.where(np.arange(len(top)) == 0, "NA", NAMES[top])
    features = Frame(age=np.arange(len(top)) % 7, height=scores[:, 0] * 99)
    return {
        "scores": (scores, labels, {}, numbers),
        "logits": (np.log(scores), labels, {"names": list(NAMES)}, NAMES),
        "indices": (top, labels, {}, numbers),
        "one-hot truth": (scores, np.eye(3)[labels], {}, numbers),
        "numbered columns": (columns(numbers), labels, {}, numbers),
        "columns from one": (columns(["1", "2", "3"]), labels + 1, {}, ["1", "2", "3"]),
        "named columns": (columns(NAMES), text(labels), {}, NAMES),
        "named columns, numbers": (columns(NAMES), labels, {"names": list(NAMES)}, NAMES),
        "text": (Frame(pred=NAMES[top].tolist()), text(labels), {}, NAMES),
        "a missing value": (Frame(pred=with_gap.tolist()), text(labels), {}, NAMES),
        "features": (features, text(labels), {}, NAMES),
    }


def model(seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(60) % 3)
    scores = rng.random((60, 3)) + 0.4 * np.eye(3)[labels]
    return labels, scores / scores.sum(axis=1, keepdims=True)


def outcome(preds, truth, **keywords):
    try:
        result = evalkit.classify(preds, truth=truth, **keywords)
    except evalkit.InputError as error:
        return str(error)
    return result.metrics, {row.pop("name"): row | {"id": 0} for row in result.classes}


FORMS = list(forms(*model(0), [0, 1, 2]))
cases = st.integers(0, 1000), st.permutations([0, 1, 2]), st.sampled_from(["", "truth:", "both:"])


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=8)
@given(*cases)
def test_an_identity_map_changes_nothing(form, seed, order, side):
    preds, truth, keywords, names = forms(*model(seed), order)[form]
    identity = f"{side}{names[1]}={names[1]}"
    assert outcome(preds, truth, **keywords, class_map=identity) == outcome(
        preds, truth, **keywords
    )


@pytest.mark.parametrize("form", FORMS[:-2])
@settings(max_examples=8)
@given(*cases[:2])
def test_a_swap_in_the_map_undoes_a_swap_in_the_model(form, seed, order):
    labels, scores = model(seed)
    preds, truth, keywords, names = forms(labels, scores[:, [0, 2, 1]], order)[form]
    swap = f"{names[1]}={names[2]},{names[2]}={names[1]}"
    mapped = evalkit.classify(preds, truth=truth, **keywords, class_map=swap)
    assert mapped["accuracy"] == (scores.argmax(axis=1) == labels).mean()


def test_columns_that_share_only_some_of_the_names_are_joined_by_name(folder):
    rows = [(0, 0.1, 0.8, 0.1), (1, 0.8, 0.1, 0.1), (1, 0.1, 0.1, 0.8)]
    table = write_csv("val.csv", ["label", "p_dog", "p_cat", "p_fox"], rows)
    document = report("classify", table, "--names", "cat,dog")
    assert {row["name"]: row["tp"] for row in document["classes"]} == {"cat": 1, "dog": 1, "fox": 0}
