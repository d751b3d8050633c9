"""The index of pandas' frames and series, in memory and in Parquet."""

import numpy as np
import pytest

import evalkit

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.usefixtures("folder")
LABELS = np.arange(40) % 4
PREDS = np.where(np.arange(40) < 30, LABELS, (LABELS + 1) % 4)
SHUFFLE = np.random.default_rng(0).permutation(40)


def as_parquet(series):
    series.to_frame().to_parquet(f"{series.name}.parquet")
    return f"{series.name}.parquet"


@pytest.fixture(params=[lambda series: series, pd.Series.to_frame, as_parquet])
def accuracy(request):
    def of(preds, truth):
        sides = map(request.param, (preds.rename("pred"), truth.rename("label")))
        return evalkit.classify(*sides)["accuracy"]

    return of


@pytest.mark.parametrize("ids", [[f"im{n}" for n in range(40)], range(100, 140), range(40)])
@pytest.mark.parametrize("order", [SHUFFLE, slice(None, None, -1)])
def test_rows_are_joined_by_the_index(accuracy, ids, order):
    assert accuracy(pd.Series(PREDS, ids).iloc[order], pd.Series(LABELS, ids)) == 0.75


@pytest.mark.parametrize("index", [SHUFFLE * 3, np.arange(40) % 20])
def test_a_default_index_beside_a_splits_is_paired_in_order(accuracy, index):
    assert accuracy(pd.Series(PREDS), pd.Series(LABELS, index)) == 0.75


def test_a_default_index_beside_a_shuffled_frames_is_asked_about(accuracy):
    with pytest.raises(evalkit.InputError, match=r"in order, it would be 0\.750"):
        accuracy(pd.Series(PREDS), pd.Series(LABELS, SHUFFLE))


def test_indices_of_other_examples_are_refused(accuracy):
    with pytest.raises(evalkit.InputError, match="the ids differ"):
        accuracy(pd.Series(PREDS, range(1, 41)), pd.Series(LABELS, range(2, 42)))


@pytest.mark.parametrize("names", [[None, None], ["scan", "slice"]])
def test_an_index_of_several_levels(accuracy, names):
    index = pd.MultiIndex.from_product([list("abcd"), range(10)], names=names)
    assert accuracy(pd.Series(PREDS, index).iloc[SHUFFLE], pd.Series(LABELS, index)) == 0.75


@pytest.mark.parametrize("keys", [[5, 9, 7, 8], range(4), [-1.5, 2, 3, 4]])
def test_an_index_of_any_name(accuracy, keys):
    series = pd.Series([0, 1, 0, 1], pd.Index(keys, name="ticket"))
    assert accuracy(series.iloc[::-1], series) == 1


@pytest.mark.parametrize("orient", ["split", "columns", "index", "table"])
def test_the_index_in_json(orient):
    frame = pd.DataFrame({"label": LABELS, "pred": PREDS}, SHUFFLE + 100)
    frame[["label"]].to_json("truth.json", orient=orient)
    frame[["pred"]].sort_index().to_json("preds.json", orient=orient)
    assert evalkit.classify("preds.json", "truth.json")["accuracy"] == 0.75
