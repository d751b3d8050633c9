"""`evalkit diff` on classifiers, against plain NumPy."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import evalkit
from commands import advice, refusal, report, table, warnings, write_csv, write_json

pytestmark = pytest.mark.usefixtures("folder")
NAMES = ["ant", "bee", "cat", "dog"]
ROWS = 80


@pytest.fixture
def logits():
    random = np.random.default_rng(0)
    original = random.normal(0, 2, (ROWS, 4))
    return original, original + random.normal(0, 1, original.shape)


def expected(first, second):
    """The metrics of two matrices of probabilities."""
    differences = np.abs(first - second).max(axis=1)
    are_equal = first.argmax(axis=1) == second.argmax(axis=1)
    return pytest.approx(
        {
            "agreement": are_equal.mean(),
            "disagreements": (~are_equal).sum(),
            "max_score_difference": differences.max(),
            "mean_score_difference": differences.mean(),
        }
    )


def save(name, scores, names=NAMES, prefix="prob_", rows=range(ROWS), columns=None):
    columns = range(len(names)) if columns is None else columns
    header = ["filename", *(prefix + names[column] for column in columns)]
    return write_csv(name, header, [[f"{row}.jpg", *scores[row, columns]] for row in rows])


def save_classes(name, classes):
    return write_csv(
        name, ["filename", "prediction"], [[f"{n}.jpg", c] for n, c in enumerate(classes)]
    )


def test_metrics_overall_and_by_class(logits):
    first, second = (softmax(side, axis=1) for side in logits)
    result = evalkit.diff(first, second, names=NAMES).to_dict()
    assert result["metrics"] == expected(first, second)
    for label, row in enumerate(result["classes"]):
        in_first = first.argmax(axis=1) == label
        in_second = second.argmax(axis=1) == label
        assert (row["name"], row["reference"]) == (NAMES[label], in_first.sum())
        assert row["agreement"] == 2 * (in_first & in_second).sum() / row["support"]
        largest = np.abs(first - second)[in_first | in_second, label].max()
        assert row["max_score_difference"] == pytest.approx(largest)
    changes = table(result, "changes")["rows"]
    assert sum(row["count"] for row in changes) == result["metrics"]["disagreements"]


def test_logits_against_probabilities_in_other_orders(logits):
    first, second = (softmax(side, axis=1) for side in logits)
    save("a.csv", logits[0] + 7, prefix="logit_")
    save("b.csv", second, rows=range(ROWS)[::-1], columns=[2, 0, 3, 1])
    assert report("diff", "a.csv", "b.csv")["metrics"] == expected(first, second)
    assert report("diff", "b.csv", "a.csv")["metrics"] == expected(first, second)
    assert evalkit.diff(logits[0], np.log(second)).metrics == expected(first, second)


def test_ties_do_not_depend_on_the_order_of_columns():
    tied = np.tile([0.4, 0.4, 0.1, 0.1], (ROWS, 1))
    files = save("a.csv", tied), save("b.csv", tied, columns=[3, 2, 1, 0])
    assert report("diff", *files)["metrics"]["agreement"] == 1


def test_a_class_that_one_side_lacks_has_probability_zero(logits):
    first = softmax(logits[0], axis=1)
    second = np.column_stack([softmax(logits[1][:, :3], axis=1), np.zeros(ROWS)])
    files = save("a.csv", first), save("b.csv", second, columns=[2, 1, 0])
    for order in (files, files[::-1]):
        result = report("diff", *order, "--gate", "agreement[*] >= 0.1", status=1)
        assert result["metrics"] == expected(first, second)
        assert "dog" in warnings(result)["one_sided_classes"]


def test_classes_against_scores(logits):
    decisions = logits[1].argmax(axis=1)
    share = (logits[0].argmax(axis=1) == decisions).mean()
    save("a.csv", logits[0], prefix="logit_", columns=[1, 0, 3, 2])
    save_classes("b.csv", np.take(NAMES, decisions))
    np.save("logits.npy", logits[0])
    np.save("classes.npy", decisions)
    assert "--names" in refusal("diff", "logits.npy", "b.csv")
    for arguments in (
        ["a.csv", "b.csv"],
        ["b.csv", "a.csv"],
        ["classes.npy", "logits.npy"],
        ["logits.npy", "b.csv", "--names", ",".join(NAMES)],
    ):
        metrics = report("diff", *arguments)["metrics"]
        assert (metrics["agreement"], metrics["max_score_difference"]) == (share, None)


def test_a_pipelines_rankings_are_joined_by_name(logits):
    first, second = (softmax(side, axis=1) for side in logits)
    rankings = [[{"label": NAMES[n], "score": row[n]} for n in np.argsort(-row)] for row in second]
    result = report("diff", save("a.csv", first), write_json("b.json", rankings))
    assert result["metrics"] == expected(first, second)


@pytest.mark.parametrize("threshold", [None, 0.8])
def test_one_score_against_two(logits, threshold):
    first = expit(logits[0][:, 0])
    second = expit(logits[1][:, 0])
    share = ((first >= (threshold or 0.5)) == (second >= (threshold or 0.5))).mean()
    for other in (second, logits[1][:, :1], np.column_stack([1 - second, second])):
        metrics = evalkit.diff(first, other, threshold=threshold).metrics
        assert metrics["agreement"] == share
        assert metrics["max_score_difference"] == pytest.approx(np.abs(first - second).max())


def test_one_score_goes_to_the_class_that_it_is_named_for(logits):
    dog = expit(logits[0][:, :1])
    both = save("both.csv", np.hstack([dog, 1 - dog]), ["dog", "cat"])
    for name, scores in (("dog", dog), ("cat", 1 - dog)):
        assert (
            report("diff", both, save(f"{name}.csv", scores, [name]))["metrics"]["agreement"] == 1
        )
    assert "the score of dog" in refusal("diff", "dog.csv", "cat.csv")
    np.save("plain.npy", dog)
    assert "--positive" in refusal("diff", both, "plain.npy")
    assert report("diff", both, "plain.npy", "--positive", "dog")["metrics"]["agreement"] == 1


def test_independent_classes_agree_only_if_all_do(logits):
    first, second = map(expit, logits)
    files = save("a.csv", first), save("b.csv", second, columns=[1, 0, 2, 3])
    assert "--multilabel" in refusal("diff", *files)
    share = ((first >= 0.5) == (second >= 0.5)).all(axis=1).mean()
    assert report("diff", *files, "--multilabel")["metrics"]["agreement"] == share
    metrics = evalkit.diff(logits[0], second, multilabel=True).metrics
    assert metrics["agreement"] == share
    assert metrics["max_score_difference"] == pytest.approx(np.abs(first - second).max())


def test_raw_and_quantised_scores(logits):
    raw = evalkit.diff(*logits, scores="raw").metrics
    assert raw["max_score_difference"] == np.abs(logits[0] - logits[1]).max()
    quantised = (logits[1] * 12).round().astype(np.int8)
    metrics = evalkit.diff(logits[0], quantised).metrics
    assert metrics["agreement"] == (logits[0].argmax(axis=1) == quantised.argmax(axis=1)).mean()
    assert metrics["max_score_difference"] is None


def test_a_matrix_of_whole_numbers_may_be_a_label_map():
    np.save("a.npy", np.arange(64).reshape(8, 8) // 20)
    assert "--label-maps" in refusal("diff", "a.npy", "a.npy")
    assert report("diff", "a.npy", "a.npy", "--label-maps")["counts"]["pixels"] == 64
    assert report("diff", "a.npy", "a.npy", "--scores", "logits")["counts"]["examples"] == 8


def test_shards_and_padding_count_each_example_once(logits):
    first, second = (softmax(side, axis=1) for side in logits)
    save("a.csv", first, rows=[*range(ROWS), 0, 1])
    shards = save("b0.csv", second, rows=range(50)), save("b1.csv", second, rows=range(49, ROWS))
    assert report("diff", "a.csv", *shards)["metrics"] == expected(first, second)


def test_other_examples_and_unrelated_classes_are_refused(logits):
    scores = softmax(logits[0], axis=1)
    save("a.csv", scores)
    save("fewer.csv", scores, rows=range(2, ROWS))
    for order in (["a.csv", "fewer.csv"], ["fewer.csv", "a.csv"]):
        assert "only a.csv has 2 examples (0.jpg, 1.jpg)" in refusal("diff", *order)
    save("german.csv", scores, ["ameise", "biene", "katze", "hund"])
    assert "no class in common" in refusal("diff", "a.csv", "german.csv")
    renamed = report("diff", "a.csv", "german.csv", "--pred-names", ",".join(NAMES))
    assert renamed["metrics"]["agreement"] == 1
    with pytest.raises(evalkit.InputError, match="has 80 rows"):
        evalkit.diff(scores, scores[1:])
    with pytest.raises(evalkit.InputError, match="not a finite number"):
        evalkit.diff(scores, scores * np.nan)


def test_other_class_numbers_are_asked_about(logits):
    with_background = np.column_stack([np.full(ROWS, -50), logits[0]])
    with pytest.raises(evalkit.InputError, match="not clear which are the same"):
        evalkit.diff(logits[0], with_background)
    assert evalkit.diff(logits[0], with_background, class_map="-1")["agreement"] == 1
    np.save("a.npy", logits[0])
    np.save("b.npy", logits[0][:, [1, 2, 0, 3]])
    option = advice(refusal("diff", "a.npy", "b.npy"), "--class-map")
    assert report("diff", "a.npy", "b.npy", *option)["metrics"]["agreement"] == 1


def test_negative_whole_numbers_may_be_quantised_logits():
    np.save("a.npy", np.array([-7, -3, 2, 9], np.int8))
    np.save("b.npy", np.array([-6, -3, 3, -8], np.int8))
    assert "--scores logits" in refusal("diff", "a.npy", "b.npy")
    assert report("diff", "a.npy", "b.npy", "--scores", "logits")["metrics"]["agreement"] == 0.75
    assert report("diff", "a.npy", "b.npy", "--scores", "indices")["metrics"]["agreement"] == 0.25
