"""The stub and the reference pages agree with the source that they are written from."""

import pytest

from commands import ROOT
from docs import api_reference, generate, reference


@pytest.mark.parametrize("name", [name for name in generate.FILES if not name.endswith(".json")])
def test_generated_files_are_current(name):
    assert (ROOT / name).read_text() == generate.FILES[name](), "run make generate"


def test_the_reference_leaves_nothing_unexplained():
    for _, overall, per_class in reference.metric_groups().values():
        assert [metric.name for metric in (*overall, *per_class) if not metric.meaning] == []
    assert "|  |\n" not in api_reference.api_page()
