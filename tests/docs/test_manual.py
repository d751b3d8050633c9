"""The manual's commands run as written."""

import re
import shlex

import pytest

from commands import ROOT, SAMPLES, invoke
from evalkit.cli.program import ALL_COMMANDS

PAGES = {
    page.name: commands
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if page.name != "tutorial.md"  # it has a test of its own
    and (
        commands := re.findall(
            r"^evalkit ((?:init )?\w+ (?:sample_data/|report\.json|street=|v1\.json).*)",
            page.read_text(),
            re.MULTILINE,
        )
    )
}


@pytest.mark.parametrize("page", PAGES)
def test_commands(page, folder):
    (folder / "sample_data").symlink_to(SAMPLES)
    for command in PAGES[page]:
        result = invoke(*shlex.split(command, comments=True))
        assert result.exit_code == 0, f"{command}\n{result.stderr}"


def test_the_tutorial_shows_what_its_commands_print(folder):
    (folder / "sample_data").symlink_to(SAMPLES)
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    assert {kind for kind, _ in blocks} == {"sh", "text", "toml"}
    for kind, text in blocks:
        if kind == "toml":
            (folder / "evalkit.toml").write_text(text)
        elif kind == "sh":
            result = invoke(*shlex.split(text, comments=True)[1:])
            assert result.exit_code == ("# exit status 1" in text), text + result.stderr
        else:
            assert [
                line for line in text.splitlines() if line not in result.stdout + result.stderr
            ] == []


def test_the_readme_runs_every_command():
    assert {command.split()[0] for command in PAGES["README.md"]} == set(ALL_COMMANDS)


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
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ], anchor
