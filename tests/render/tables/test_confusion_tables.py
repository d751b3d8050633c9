"""A confusion matrix as a table of text."""

from evalkit.render.tables.confusion import pairs_table
from evalkit.report.data import Confusion


def test_confused_pairs_go_by_their_share():
    cells = [(0, 0, 90), (0, 1, 10), (1, 1, 1), (1, 2, 3), (2, 0, 1), (2, 2, 1)]
    table = pairs_table(Confusion("", ["a", "b", "c"], cells))
    assert [row[:2] for row in table.rows] == [["b", "c"], ["c", "a"], ["a", "b"]]
