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


@pytest.mark.parametrize("page", ["python.md", "pycocotools.md"])
def test_python_examples(page, folder):
    """Those that need a framework are among the integration tests."""
    (folder / "sample_data").symlink_to(SAMPLES)
    text = (ROOT / "docs" / page).read_text()
    examples, names = re.findall(r"```python\n(.*?)```", text, re.DOTALL), {}
    assert len(examples) >= 4
    for example in examples:
        if "torchmetrics" not in example:
            exec(example, names)


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for path, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), f"{page.name}: {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [h.lower().replace(" ", "-") for h in headings], anchor
