"""--help fits one screen, and --help-all has every option."""

import re

import pytest

from commands import invoke
from evalkit.cli.program import ALL_COMMANDS, options_for
from evalkit.options.commands import COMMANDS

FLAG = re.compile(r"--[a-z][a-z-]*")
SCREEN_LINES = 40


@pytest.mark.parametrize("command", [*ALL_COMMANDS, "init detect"])
def test_help_fits_one_screen(command):
    result = invoke(*command.split(), "--help")
    lines = result.stdout.splitlines()
    assert result.exit_code == 0
    assert len(lines) <= SCREEN_LINES
    assert "Examples:" in result.stdout
    assert max(len(line) for line in lines if not line.startswith("  evalkit ")) <= 80


@pytest.mark.parametrize("command", COMMANDS)
def test_help_all_has_every_option_and_help_says_so(command):
    flags = {option.flag for option in options_for(command).values() if option.is_on_command_line}
    everything = invoke(command, "--help-all")
    assert everything.exit_code == 0
    assert flags <= set(FLAG.findall(everything.stdout))

    short = invoke(command, "--help").stdout
    listed = re.findall(r"(?m)^  (?:-\w, )?(--[a-z-]+)", short)
    assert {"--gate", "--output"} <= set(listed)
    assert f"--help-all shows {len(flags) - len(listed)} more options." in short
