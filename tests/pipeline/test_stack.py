"""Calls on the roomy stack do not map memory again and again."""

import pytest

from evalkit.pipeline.stack import on_roomy_stack

resource = pytest.importorskip("resource")
CALLS = 200


def leaf(levels=3):
    """Its frames together are larger than its caller's, so some depth has a block end in them."""
    return levels and leaf(levels - 1)


def page_faults_of_calls(depth):
    if depth:
        return page_faults_of_calls(depth - 1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(CALLS):
        leaf()
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


def test_no_depth_has_a_page_fault_for_each_call():
    """On the usual stack of Python 3.11, a block ends every 150 or so of these frames."""

    def unlucky_depths():
        return {depth for depth in range(700) if page_faults_of_calls(depth) >= CALLS}

    # Another thread may fault at any time, but not twice at the same depth.
    assert not on_roomy_stack(unlucky_depths) & on_roomy_stack(unlucky_depths)
