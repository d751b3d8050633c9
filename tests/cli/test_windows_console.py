"""Windows' pipes and old consoles, simulated."""

import errno
import io
import sys
from unittest import mock

import pytest

from evalkit.cli import console
from evalkit.errors import InputError


class Terminal(io.StringIO):
    encoding = "utf-8"

    def isatty(self):
        return True


def write_to_failing_output(platform, number, tmp_path):
    with open(tmp_path / "output", "w") as file:
        stream = mock.Mock(fileno=file.fileno)
        stream.buffer.write.side_effect = OSError(number, "it failed")
        with mock.patch.multiple(sys, platform=platform, stdout=stream):
            console.write("{}")
    return stream.buffer.write.call_count


def test_a_closed_pipe_is_no_error_so_the_gates_decide_the_status(tmp_path):
    assert write_to_failing_output("win32", errno.EINVAL, tmp_path) == 1


@pytest.mark.parametrize(("platform", "number"), [("win32", errno.ENOSPC), ("linux", errno.EINVAL)])
def test_other_failures_to_write_are_refused(platform, number, tmp_path):
    with pytest.raises(InputError, match="cannot write to standard output"):
        write_to_failing_output(platform, number, tmp_path)


@pytest.mark.parametrize("is_old", [False, True])
def test_only_a_console_that_understands_escape_codes_gets_them(is_old, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("rich.console.detect_legacy_windows", lambda: is_old)
    with mock.patch.object(sys, "stderr", Terminal()) as terminal:
        console.error("no such file.", "")
    assert "no such file." in terminal.getvalue()
    assert ("\x1b" in terminal.getvalue()) != is_old
