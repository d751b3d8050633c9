"""One conformance suite for both backends, against answers from plain Python."""

from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from commands import SAMPLES, refusal, report
from evalkit.compute import arrays

INTS, FLOATS = np.array([3, 0, 3, 1]), np.array([[1.0, 5, 5], [4, 2, 3]])
OPERATIONS = {
    "arange": (lambda xp, i, f: xp.arange(3), [0, 1, 2]),
    "zeros": (lambda xp, i, f: xp.zeros((1, 2), "bool"), [[False, False]]),
    "floats": (lambda xp, i, f: xp.floats(i + 2**40) / 2, [2**39 + n / 2 for n in INTS]),
    "ints": (lambda xp, i, f: xp.ints(f[0] / 2), [0, 2, 2]),
    "concat": (lambda xp, i, f: xp.concat([i[:1], i[3:]]), [3, 1]),
    "where": (lambda xp, i, f: xp.where(f[0] > 1, f[1], 0.1), [0.1, 2, 3]),
    "minimum": (lambda xp, i, f: xp.minimum(f[0], f[1]), [1.0, 2, 3]),
    "maximum": (lambda xp, i, f: xp.maximum(f[0], f[1]), [4.0, 5, 5]),
    "clip": (lambda xp, i, f: xp.clip(f[1], 2.5, None), [4, 2.5, 3]),
    "exp_log": (lambda xp, i, f: xp.log(xp.exp(f[0] * 0)), [0.0, 0, 0]),
    "take": (lambda xp, i, f: xp.take(f, i[3:]), [[4.0, 2, 3]]),
    "nonzero": (lambda xp, i, f: xp.nonzero(f > 3), [1, 2, 3]),
    "repeat": (lambda xp, i, f: xp.repeat(i[2:], i[2:]), [3, 3, 3, 1]),
    "sort": (lambda xp, i, f: xp.sort(f + 0), [[1.0, 5, 5], [2, 3, 4]]),
    "argsort": (lambda xp, i, f: xp.argsort(f[1]), [1, 2, 0]),
    "search_left": (lambda xp, i, f: xp.searchsorted(f[0], f[0]), [0, 1, 1]),
    "search_right": (lambda xp, i, f: xp.searchsorted(f[0], f[0], right=True), [1, 3, 3]),
    "cumsum": (lambda xp, i, f: xp.cumsum(i > 0), [1, 1, 2, 3]),
    "cummax": (lambda xp, i, f: xp.cummax(i[1:]), [0, 3, 3]),
    "cummax_reverse": (lambda xp, i, f: xp.cummax(f, reverse=True), [[5.0, 5, 5], [4, 3, 3]]),
    "bincount": (lambda xp, i, f: xp.bincount(i, 5), [1, 1, 0, 2, 0]),
    "bincount_empty": (lambda xp, i, f: xp.bincount(i[:0], 2), [0, 0]),
    "bincount_weights": (lambda xp, i, f: xp.bincount(i, 4, i), [0, 1, 0, 6]),
    "binmax": (lambda xp, i, f: xp.binmax(i[:3], 4, f[1]), [2.0, 0, 0, 4]),
    "sum": (lambda xp, i, f: xp.sum(f > 2, 1), [2, 2]),
    "argmax": (lambda xp, i, f: xp.argmax(f, 1), [1, 0]),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation(xp, name):
    operation, due = OPERATIONS[name]
    result = xp.get(operation(xp, xp.put(INTS), xp.put(FLOATS)))
    np.testing.assert_array_equal(result, np.array(due), strict=True)


def test_put_takes_reversed_and_unsigned_arrays(xp):
    assert xp.get(xp.put(np.array([1, 2, 60000], np.uint16)[::-1])).tolist() == [60000, 2, 1]


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), max_size=30), st.sampled_from([1, 2**38]))
def test_order_by_is_a_stable_sort_also_when_keys_overflow_one_integer(xp, rows, scale):
    columns = np.array(rows, np.int64).reshape(-1, 3).T * scale
    order = arrays.order_by(xp, *((xp.put(column), 4 * scale) for column in columns))
    assert xp.get(order).tolist() == sorted(range(len(rows)), key=rows.__getitem__)


@pytest.mark.parametrize("size", [5, 100_000])
def test_pair_counts_dense_and_sparse(xp, size):
    rows, columns = np.random.default_rng(0).integers(0, 5, (2, 60))
    cells = arrays.count_pairs(xp, xp.put(rows), xp.put(columns), size)
    assert {(r, c): n for r, c, n in cells.tolist()} == Counter(zip(rows, columns, strict=True))


@given(st.lists(st.integers(0, 30), max_size=20), st.integers(1, 40))
def test_weighted_blocks_cover_every_row_once(costs, budget):
    blocks = arrays.weighted_blocks(np.array(costs, int), budget)
    assert [cost for block in blocks for cost in costs[block]] == costs
    assert all(sum(costs[block][1:]) <= budget for block in blocks)


def test_auto_uses_a_gpu_exactly_when_there_is_one():
    settings = report("detect", SAMPLES / "coco.json", SAMPLES / "dets.json")["settings"]
    due = ("cuda:0", "torch") if torch.cuda.is_available() else ("cpu", "numpy")
    assert (settings["device"], settings["backend"]) == due


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--device cuda:99", "CUDA device"),
        ("--device tpu", "not a device"),
        ("--device cuda --backend numpy", "NumPy cannot"),
    ],
)
def test_impossible_devices_are_refused(flags, said):
    assert said in refusal("detect", SAMPLES / "coco.json", SAMPLES / "dets.json", *flags.split())


@pytest.mark.parametrize(
    "values",
    [
        [0.5, -0.0, 0.0, -2.0, 0.5, 5e-324, -1e308],
        [1 + n * 2**-52 for n in range(9, 0, -1)],
        [np.inf, 1.0, -np.inf],
        [],
    ],
)
def test_argsort_heeds_every_bit(xp, values):
    order = xp.get(xp.argsort(xp.put(np.array(values, float))))
    assert sorted(order.tolist()) == list(range(len(values)))
    assert [values[n] for n in order] == sorted(values)
