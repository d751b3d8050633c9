"""Ranks in real processes, forked from one that has imported torch already.

Importing torch takes longer than all else that a rank does in a test. A forked rank skips Python's
own start and shutdown, so a test of those uses `commands.launch`.
"""

import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

import torch

from commands import rank_environments

# DistributedDataParallel imports torch._dynamo, and each rank imports Typer with this module.
PRELOADED = ["torch", "torch._dynamo", "typer.testing"]
STREAMS = {1: "stdout", 2: "stderr"}


def fork_ranks(size, module, *arguments, folders=None):
    """Run `python -m module` on each rank, and return each one's output, messages and status."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    words = list(map(str, arguments))
    with tempfile.TemporaryDirectory() as logs:
        children = []
        try:
            for rank, environment in enumerate(rank_environments(size)):
                folder = os.path.abspath(folders[rank] if folders else ".")
                job = module, words, environment, folder, Path(logs, str(rank))
                child = context.Process(target=_run_module, args=job)
                child.start()
                children.append(child)
            return [_outcome(child, Path(logs, str(rank))) for rank, child in enumerate(children)]
        finally:
            for child in children:
                child.kill()


def _run_module(module, words, environment, folder, log):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for descriptor, stream in STREAMS.items():
        with open(f"{log}.{stream}", "w") as file:
            os.dup2(file.fileno(), descriptor)
    torch.set_num_threads(1)
    sys.argv[1:] = words
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def _outcome(child, log):
    child.join(timeout=120)
    assert child.exitcode is not None, "a rank did not end"
    output, message = (Path(f"{log}.{stream}").read_text() for stream in STREAMS.values())
    return output, message, child.exitcode
