"""Writing to standard output and standard error."""

import errno
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any, TextIO

from evalkit.errors import InputError
from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import printable, without_ci_commands
from evalkit.report.data import ReportData
from evalkit.warning_codes import ReportWarning

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

# File descriptors.
STDOUT = 1
STDERR = 2


class _StreamProxy(io.StringIO):
    """Tells rich what a stream can display. Rich never writes to it, and so meets no errors."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self._stream = stream

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._stream.encoding


def _console(stderr: bool) -> "Console":
    from rich.console import Console, detect_legacy_windows

    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")  # a name that the encoding cannot hold
    shows_escape_codes_raw = detect_legacy_windows() and stream.isatty()
    return Console(
        file=_StreamProxy(stream),
        stderr=stderr,
        color_system=None if shows_escape_codes_raw else "auto",
        markup=False,
        emoji=False,
        highlight=False,
    )


def _discard_output(stream: TextIO) -> None:
    """Point a broken stream at the null device, or flushing it at exit would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _is_closed_pipe(error: OSError) -> bool:
    """Whether the reader has gone. Windows reports that as an invalid argument."""
    if sys.platform == "win32" and error.errno == errno.EINVAL:
        return True
    return isinstance(error, BrokenPipeError)


@contextmanager
def _to_standard_output() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        _discard_output(sys.stdout)
        if not _is_closed_pipe(error):  # `| head` has seen enough; the status stands
            raise InputError(f"cannot write to standard output: {error.strerror}.") from None


def show(report: ReportData, style: RenderOptions) -> None:
    """Print the report's tables."""
    from evalkit.render.terminal import renderables

    console = _console(stderr=False)
    _print(console, renderables(report, style, console))


def draw(renderables: Callable[["Console"], Iterable[Any]]) -> None:
    """Print what this function lays out for the console of standard output."""
    console = _console(stderr=False)
    _print(console, renderables(console))


def tell(lines: Iterable[str], stderr: bool) -> None:
    """Print these lines as they are. None is wrapped, so that a command can be copied."""
    from rich.segment import Segment, Segments

    segments = [Segment(printable(line) + "\n") for line in lines]
    _print(_console(stderr), [Segments(segments)])


def conclude(report: ReportData, style: RenderOptions, stderr: bool) -> None:
    """Print each gate's result. They come last, where a person reading a log looks first."""
    if report.gates:
        from evalkit.render.terminal import verdicts

        _print(_console(stderr), verdicts(report, style, alone=stderr))


def _print(console: "Console", renderables: Iterable[Any]) -> None:
    with console.capture() as captured:
        for renderable in renderables:
            console.print(renderable, crop=False)
    text = "".join(line.rstrip(" ") + "\n" for line in captured.get().splitlines())
    text = without_ci_commands(text)
    if console.stderr:
        aside(text)
        return
    with _to_standard_output():
        sys.stdout.write(text)


def write(document: str) -> None:
    """Print a document as UTF-8, whatever the terminal's encoding."""
    with _to_standard_output():
        sys.stdout.buffer.write(document.encode())


@contextmanager
def shielded_from_users_code() -> Iterator[None]:
    """Send the user's prints, from Python or C, to standard error, and undo any chdir."""
    sys.stdout.flush()
    original = os.dup(STDOUT)
    folder = os.getcwd()
    os.dup2(STDERR, STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        if sys.__stdout__:
            sys.__stdout__.flush()
        if os.name == "posix":
            import ctypes

            ctypes.CDLL(None).fflush(None)  # the buffers of C's printf
        os.dup2(original, STDOUT)
        os.close(original)
        os.chdir(folder)


def _say(text: "Text") -> None:
    console = _console(stderr=True)
    if _is_watched():
        text = _wrapped(text, console.width)
    with console.capture() as captured:
        console.print(text, soft_wrap=True)
    aside(without_ci_commands(captured.get()))


def _is_watched() -> bool:
    """Whether a person is watching. In a log, one line for each message is easier to search."""
    streams = (sys.stdin, sys.stdout, sys.stderr)
    return "COLUMNS" in os.environ or any(stream and stream.isatty() for stream in streams)


def _wrapped(text: "Text", width: int) -> "Text":
    """Wrap a message. The paths that were typed stay whole, even if they have spaces."""
    from evalkit.render.wrapping import wrapped

    typed = [*sys.argv[1:], *map(os.path.basename, sys.argv[1:])]
    text.plain = "\n".join(wrapped(text.plain, width, typed))
    return text


def aside(text: str) -> None:
    """Write to standard error. If nobody is reading it, the exit status does not change."""
    try:
        sys.stderr.write(text)
        sys.stderr.flush()
    except OSError:
        _discard_output(sys.stderr)


def warn(warnings: list[ReportWarning]) -> None:
    """Print a report's warnings to standard error."""
    if not warnings:
        return
    from evalkit.render.terminal import warning_text

    if sys.stdout.isatty():
        aside("\n")
    for warning in warnings:
        _say(warning_text(warning))


def note(message: str) -> None:
    """Print a note to standard error."""
    from rich.text import Text

    _say(Text.assemble(("note: ", "bold"), printable(message)))


def error(problem: str, fix: str) -> None:
    """Print an error, and any advice on fixing it, to standard error."""
    from rich.text import Text

    _say(Text.assemble(("error: ", "bold red"), printable(problem)))
    if fix:
        _say(Text.assemble(("fix: ", "bold"), printable(fix)))
