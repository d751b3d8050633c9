"""Two and three real processes on loopback equal one."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ranks
from commands import SAMPLES, launch, report, write_json
from forked_ranks import fork_ranks
from scenes import random_scenes, save


def assert_equals_one_process(size, *arguments, status=0):
    runs = fork_ranks(size, "evalkit", *arguments, "--format", "json")
    assert [run[2] for run in runs] == [status] * size, runs[0][1]
    assert json.loads(runs[0][0]) == report(*arguments, status=status)
    assert [run[0] for run in runs[1:]] == [""] * (size - 1)


def sharded(masks):
    truth, detections = random_scenes(4, masks=masks, images=9)
    half = len(detections) // 2
    return (
        save(truth, detections)[0],
        write_json("0.json", detections[:half]),
        write_json("1.json", detections[half:]),
        "--allow=images_split",
    )


def test_boxes_with_ties_and_a_failing_gate(folder):
    assert_equals_one_process(
        2, "detect", *sharded(False), "--gate", "map.lower > 0.99", "--resamples", 100, status=1
    )


def test_masks_with_a_rank_that_has_no_file(folder):
    assert_equals_one_process(3, "segment", *sharded(True), "--errors")


def test_label_maps():
    assert_equals_one_process(
        2, "segment", SAMPLES / "maps" / "truth", SAMPLES / "maps" / "predicted"
    )


def test_examples_through_torchrun(folder):
    rng = np.random.default_rng(0)
    for n in range(3):
        np.savez(
            f"{n}.npz",
            logits=rng.normal(size=(900, 500)).round(1),
            labels=rng.integers(0, 500, 900),
        )
    arguments = "classify", "0.npz", "1.npz", "2.npz"
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    output = subprocess.check_output(
        [*torchrun, "-m", "evalkit", *arguments, "--format", "json"], timeout=120
    )
    assert json.loads(output) == report(*arguments)


def test_a_bad_file_on_one_rank_ends_all_with_its_message(folder):
    files = sharded(False)
    Path(files[2]).write_text('[{"image_id": 1}]')
    for _, message, status in fork_ranks(3, "evalkit", "detect", *files):
        assert status == 2
        assert "1.json, detection [0]: it has no 'category_id'" in message


@pytest.mark.parametrize("fault", ["no truth", "other truth"])
def test_a_machine_with_other_files_ends_all(fault, folder):
    truth, detections = random_scenes(4)
    for name in "ab":
        (folder / name).mkdir()
        write_json(f"{name}/results.json", detections)
        if name == "a" or fault == "other truth":
            write_json(f"{name}/truth.json", truth)
        truth["annotations"].pop()
    for output, message, status in fork_ranks(
        2, "evalkit", "detect", "truth.json", "results.json", folders="ab"
    ):
        assert (output, status) == ("", 2)
        assert ("no such file" if fault == "no truth" else "same files") in message


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a parent's variables")
def test_a_command_that_one_rank_of_a_training_script_runs_is_alone():
    arguments = ["-m", "evalkit", "detect", str(SAMPLES / "coco.json"), str(SAMPLES / "dets.json")]
    script = (
        "import os, subprocess, sys\nif os.environ['RANK'] == '0': import torch; "
        f"subprocess.run([sys.executable, *{arguments}], timeout=60)"
    )
    assert "Object detection" in launch(2, "-c", script)[0][0]


@pytest.mark.parametrize("size", [2, 3])
def test_accumulators_combine_across_ranks(size):
    expected = ranks.results(0, 1)
    for output, message, status in fork_ranks(size, "ranks"):
        assert status == 0, message
        found = json.loads(output)
        assert "23 predictions and 22 labels" in found.pop("bad")
        assert "ranks_added_up" in found.pop("unsampled_codes")
        assert found == {name: expected[name] for name in found}


def test_a_rank_that_exits_right_after_an_exchange_ends_cleanly_and_is_missed():
    script = """
import numpy as np
from torch import distributed
from evalkit.compute.ranks import ProcessGroup

distributed.init_process_group("gloo")
ranks = ProcessGroup.current()
print(ranks.total("counts", np.ones(100_000, int)).sum())
if ranks.rank == 0:
    ranks.gather("after the other has ended", None)
"""
    first, second = launch(2, "-c", script)
    assert first[0] == second[0] == "200000\n"
    assert "lost its connection to another rank" in first[1]
    assert second[2] == 0


def test_a_rank_that_nobody_joins_works_alone():
    arguments = ["detect", str(SAMPLES / "coco.json"), str(SAMPLES / "dets.json")]
    script = (
        "import os, sys; from evalkit.cli import main, ranks; ranks.JOINING_SECONDS = 1; "
        f"sys.argv = ['__main__.py', *{arguments}]; os.environ['RANK'] == '0' and main.main()"
    )
    output, message, status = launch(2, "-c", script)[0]
    assert (status, "Object detection" in output, "runs alone" in message) == (0, True, True)
