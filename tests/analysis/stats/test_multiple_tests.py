"""The corrections of p-values for many tests."""

import pytest

from evalkit.analysis.stats.multiple_tests import holm, holm_tarone


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_tarones_rule():
    corrected = holm_tarone([0.02, 0.5, 0.03, 0.25], [0.001, 0.5, 0.001, 0.125])
    assert corrected == [pytest.approx(0.04), None, pytest.approx(0.04), None]
    assert holm_tarone([0.03] * 3, [0.03] * 3) == [None] * 3
