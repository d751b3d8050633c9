"""The manual's way from a pretrained model, through its exports, to a decision."""

import glob
import re
import shlex

import pytest
from photographs import write_photographs

from commands import ROOT, invoke, manual_example, report
from model_files import QUICK


def words_of(line):
    """The arguments, as a shell would expand them. A timing is cut short."""
    words = []
    for word in shlex.split(line):
        words += sorted(glob.glob(word)) if word.startswith("*") else [word]
    if words[0] == "speed":
        words += QUICK
    return words


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("folder")
def test_the_guide_ends_in_a_recommendation():
    write_photographs()
    manual_example("exporting.md", "quantize_dynamic")
    guide = (ROOT / "docs/exporting.md").read_text()
    for line in re.findall(r"^evalkit (.*)", guide, re.MULTILINE):
        result = invoke(*words_of(line))
        assert result.exit_code == 0, f"{line}\n{result.stdout}{result.stderr}"
    assert line.startswith("compare")
    assert "Recommended: int8" in result.stdout
    assert report("diff", "torch.parquet", "fp32.parquet")["metrics"]["agreement"] == 1
    assert report("report", "fp32-quality.json")["metrics"]["accuracy"] > 0  # of 1,000 classes
