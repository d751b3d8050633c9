"""The manual's commands run as written."""

import re
import shlex

import pytest

from commands import ROOT, SAMPLES, invoke

PAGES = {
    page.name: commands
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if (
        commands := re.findall(
            r"^evalkit (\w+ (?:sample_data/|report\.json).*)", page.read_text(), re.MULTILINE
        )
    )
}


@pytest.mark.parametrize("page", PAGES)
def test_commands(page, folder):
    (folder / "sample_data").symlink_to(SAMPLES)
    for command in PAGES[page]:
        result = invoke(*shlex.split(command))
        assert result.exit_code == 0, f"{command}\n{result.stderr}"
