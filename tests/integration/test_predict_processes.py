"""`predict` as real processes: across ranks, and interrupted."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from predicted import (
    CLASSES,
    CLASSIFIER,
    DETECTOR,
    SQUEEZED,
    predict,
    write_class_folders,
    write_model,
    write_scenes,
)

from commands import launch

pytestmark = pytest.mark.usefixtures("fresh_imports")
COUNTING = """
import os
def postprocess(output):
    with open(f"rank{os.environ.get('RANK')}.log", "a") as log:
        log.write("." * len(output))
    return output
"""
SLOW = """
import time
def postprocess(output):
    open("started", "w").close()
    time.sleep(300)
"""


def test_ranks_take_a_share_each_and_save_what_one_process_saves():
    write_scenes()
    os.remove("images/3.png")
    arguments = write_model(CLASSES, SQUEEZED, COUNTING, DETECTOR), "images", "-o"
    predict(*arguments, "alone.json")
    first, second = launch(2, "-m", "evalkit", "predict", *arguments, "shared.json")
    assert (first[2], second[2]) == (0, 0), first[1] + second[1]
    assert "for 3 pictures" in first[0]
    assert second[0] == ""
    assert [Path(f"rank{n}.log").read_text() for n in range(2)] == ["..", "."]
    assert Path("shared.json").read_bytes() == Path("alone.json").read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="it signals a process group")
def test_ctrl_c_ends_the_workers_quietly_and_leaves_no_file():
    model = write_model(SQUEEZED, SLOW, CLASSIFIER)
    arguments = model, write_class_folders(), "--workers", "2", "--batch-size", "1"
    with subprocess.Popen(
        [sys.executable, "-m", "evalkit", "predict", *arguments, "-o", "p.parquet"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # job runners ignore it
    ) as child:
        try:
            while child.poll() is None and not Path("started").exists():
                time.sleep(0.05)
            os.killpg(child.pid, signal.SIGINT)
            _, errors = child.communicate(timeout=120)  # the workers hold the pipe until they end
        finally:
            child.kill()
    assert child.returncode == 128 + signal.SIGINT
    assert "Process Process-" not in errors  # which heads the traceback of a worker
    assert set(os.listdir()) - {"__pycache__"} == {"model.py", "val", "started"}
