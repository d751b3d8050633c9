"""Messages fit the terminal, and the shell can complete commands."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from commands import SAMPLES, spawn

DEFECTS = ["classify", "preds.npy", "labels.npy"]


def test_warnings_wrap_at_a_known_width_and_are_one_line_in_a_log(folder):
    for name in ("preds", "labels"):  # as .pt files, they would make each process import torch
        np.save(name, torch.load(SAMPLES / f"{name}.pt").numpy())
    unset = {key: value for key, value in os.environ.items() if key != "COLUMNS"}
    command = [sys.executable, "-m", "evalkit", *DEFECTS]
    logged = subprocess.run(command, env=unset, input="", capture_output=True, text=True).stderr
    assert len(logged) > 120
    assert logged.count("\n") == 1
    wrapped = spawn(*DEFECTS, env={"COLUMNS": "50"}).stderr
    assert max(map(len, wrapped.splitlines())) <= 50
    assert wrapped.split() == logged.split()
    assert "--threshold CLASS=VALUE" in wrapped


def test_a_long_path_is_not_broken():
    path = "a-long-folder-name/" * 6 + "preds.pt"
    assert path in spawn("classify", path, env={"COLUMNS": "40"}).stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("de", ["detect"]),
        ("detect --conf-", ["--conf-iou"]),
        ("detect a b --protocol voc", ["voc07", "voc12"]),
        ("classify pre", []),  # the shell then offers files
    ],
)
def test_completion(typed, offered):
    words = {"COMP_WORDS": f"evalkit {typed}", "COMP_CWORD": str(len(typed.split()))}
    result = spawn(env={"_EVALKIT_COMPLETE": "complete_bash", **words})
    assert (result.returncode, result.stdout.split()) == (0, offered)


def test_the_help_says_how_to_install_completion():
    assert "--install-completion" in spawn("--help").stdout
