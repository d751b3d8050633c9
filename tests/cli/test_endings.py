"""However a run ends, it ends promptly and leaves no half-written file."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from commands import SAMPLES, report, spawn

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses Linux's signals and files")
STREET = "detect", SAMPLES / "coco.json", SAMPLES / "dets.json"
# Three threads whatever the machine, and many pieces, so that every stage uses them.
PRELUDE = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # `nohup`, `&` and job runners ignore it
from evalkit.cli import main
from evalkit.tasks.detection.formats import coco
os.environ["EVALKIT_THREADS"], coco.PIECE_BYTES = "3", 500
"""
EARLIER = '{"schema_version": 1, "task": "detect", "metrics": {}, "definitions": []}'


def start(*arguments, before=""):
    command = [sys.executable, "-c", f"{PRELUDE}{before}\nmain.main()", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, start_new_session=True, **pipes)


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def resampling(resamples):
    """A run whose threads are at the bootstrap."""
    mark = """
from evalkit.analysis.stats.bootstrap import Bootstrap
draw = Bootstrap._draw
Bootstrap._draw = lambda *given: (open("begun", "w").close(), draw(*given))
"""
    child = start(
        *STREET, "--intervals", "--resamples", resamples, "-o", "report.json", before=mark
    )
    wait_until(lambda: os.path.exists("begun"))
    return child


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, 143),
        (os.kill, signal.SIGKILL, -9),
    ],
)
def test_a_signal(send, number, status, folder):
    Path("report.json").write_text(EARLIER)
    child = resampling(100_000)
    send(child.pid, number)
    assert (*child.communicate(timeout=60), child.returncode) == ("", "", status)
    assert sorted(os.listdir()) == ["begun", "report.json"]
    assert Path("report.json").read_text() == EARLIER


def test_a_signal_that_a_library_swallows_ends_the_run_all_the_same():
    swallow = """
import contextlib, time
from evalkit.tasks.detection import task
def reading(*given):
    with contextlib.suppress(BaseException):
        os.kill(os.getpid(), 15)
    time.sleep(600)
task.load_models = reading
"""
    child = start(*STREET, before=swallow)
    assert (*child.communicate(timeout=60), child.returncode) == ("", "", 143)


def test_an_interrupt_that_the_caller_ignores_stays_ignored(folder):
    ignored = """
signal.signal(signal.SIGINT, signal.SIG_IGN)
from evalkit.render import markdown
markdown.render = lambda *_: os.kill(os.getpid(), 2) or "whole"
"""
    child = start(*STREET, "-o", "b.md", before=ignored)
    child.communicate(timeout=60)
    assert (child.returncode, Path("b.md").read_text().strip()) == (0, "whole")


def test_an_interrupt_between_two_files(folder):
    interrupt = (
        "from evalkit.render import markdown\nmarkdown.render = lambda *_: os.kill(os.getpid(), 2)"
    )
    child = start(*STREET, "-o", "a.json", "-o", "b.md", before=interrupt)
    assert (*child.communicate(timeout=60), child.returncode, os.listdir()) == ("", "", 130, [])


def test_a_full_disk(folder):
    Path("report.json").write_text(EARLIER)
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    child = start(*STREET, "-o", "report.json", before=limit)
    output, message = child.communicate(timeout=60)
    assert (child.returncode, output, os.listdir()) == (2, "", ["report.json"])
    assert "cannot be written" in message
    assert Path("report.json").read_text() == EARLIER
    with open("/dev/full", "w") as full:
        result = spawn(*STREET, stdout=full, env={"PYTHONUNBUFFERED": ""})
    assert (result.returncode, "No space left" in result.stderr) == (2, True)


@pytest.mark.parametrize("format", ["table", "json"])
def test_a_closed_pipe_keeps_the_gates_status(format):
    child = start(*STREET, "--format", format, "--gate", "map > 0.9")
    child.stdout.close()
    assert "Traceback" not in child.stderr.read()
    assert child.wait(60) == 1


def test_a_named_pipe_is_written_to_not_replaced(folder):
    os.mkfifo("report.json")
    child = start(*STREET, "-o", "report.json")
    assert json.loads(Path("report.json").read_text())["task"] == "detect"
    child.communicate(timeout=60)
    assert Path("report.json").is_fifo()


@pytest.mark.parametrize("command", ["detect", "segment"])
def test_a_system_without_cpu_affinity_gives_the_same_report(command):
    lacking = "del os.sched_getaffinity, os.environ['EVALKIT_THREADS']"
    arguments = command, *STREET[1:], "--intervals", "--resamples", 200
    output, message = start(*arguments, "--format", "json", before=lacking).communicate(timeout=120)
    assert output, message
    assert json.loads(output) == report(*arguments)


def test_a_second_interrupt_does_not_break_into_the_cleaning_up(folder):
    twice = """
from evalkit.tasks.detection import task
def reading(*given):
    try:
        os.kill(os.getpid(), 2)
    finally:
        os.kill(os.getpid(), 2)
        open("cleaned", "w").close()
task.load_models = reading
main.SignalHandler.stop_repeating = lambda self: os.kill(os.getpid(), 14)
"""
    child = start(*STREET, before=twice)
    assert (*child.communicate(timeout=60), child.returncode) == ("", "", 130)
    assert os.listdir() == ["cleaned"]


def test_a_mapped_file_that_is_cut_short_is_refused(folder):
    Path("dets.json").write_bytes(STREET[2].read_bytes())
    cut = """
from evalkit.io.source import Source
from evalkit.tasks.detection import task
def reading(*given):
    content = Source("dets.json").content()
    os.truncate("dets.json", 0)
    bytes(content)
task.load_models = reading
"""
    child = start(*STREET[:2], "dets.json", before=cut)
    assert "changed while evalkit was reading" in child.communicate(timeout=60)[1]
    assert child.returncode == 2
