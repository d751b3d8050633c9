"""The native core gives the reports of the array code, on any number of threads."""

import json
import os
import random
import signal
import subprocess
import sys

import numpy as np
import pytest

import evalkit
import fuzz_native
from benchmarks import workloads
from commands import ROOT, SAMPLES, invoke, refusal, report
from evalkit import _native
from evalkit.compute import threads
from evalkit.compute.backend import NumpyBackend
from evalkit.maps.counting import count_pair
from evalkit.maps.stored import PixelMap
from evalkit.tasks.detection.formats import coco
from evalkit.tasks.detection.geometry.pairs import GroupedRows, Pairs

STORED = ROOT / "tests" / "fixtures" / "release_1"
COMMANDS = json.loads((STORED / "commands.json").read_text())
STREET = "detect", SAMPLES / "coco.json", SAMPLES / "dets.json"


def assert_same_everywhere(monkeypatch, *arguments):
    reports = []
    for switch, count in (("0", "2"), ("1", "1"), ("1", "5")):
        monkeypatch.setenv(_native.SWITCH, switch)
        monkeypatch.setenv(threads.SETTING, count)
        reports.append(report(*arguments, "--device", "cpu"))
        assert reports[-1]["settings"]["native"] == (switch == "1")
    plain, one_thread, five_threads = map(fuzz_native.without_the_core_named, reports)
    assert plain == one_thread == five_threads


@pytest.mark.parametrize("kind", sorted(set(COMMANDS) - {"speed"}))
def test_every_kind_of_report(native, kind, monkeypatch):
    monkeypatch.chdir(STORED)
    options = "--errors", "--intervals", "--resamples", 100
    assert_same_everywhere(monkeypatch, *COMMANDS[kind].split(), *options)


@pytest.mark.parametrize(
    ("kind", "scale", "arguments"),
    [
        ("boxes", 0.08, "detect gt.json dets.json --errors"),
        ("boxes", 0.02, "detect gt.json dets.json --class-agnostic --max-dets 5,20"),
        ("crowd", 0.05, "detect gt.json dets.json --protocol voc12"),
        ("lvis", 0.003, "detect gt.json dets.json --protocol lvis --max-dets 50"),
        ("masks", 0.01, "segment gt.json dets.json --errors"),
        ("logits", 0.01, "classify preds.npy labels.npy"),
        ("maps", 0.004, "segment truth predicted"),
    ],
)
def test_inputs_of_many_tasks(native, kind, scale, arguments, folder, monkeypatch):
    workloads.write(kind, folder, scale)
    monkeypatch.setattr(coco, "PIECE_BYTES", 1 << 14)
    assert_same_everywhere(monkeypatch, *arguments.split())


@pytest.mark.parametrize("target", fuzz_native.TARGETS)
def test_fuzzing(native, target):
    seeds = 30 if target in fuzz_native.SLOW_TARGETS else 1500
    assert sum(target(random.Random(seed)) for seed in range(seeds)) > seeds / 3


@pytest.mark.parametrize("indent", [None, 2, 0])
@pytest.mark.parametrize("command", ["detect", "segment"])
def test_usual_files_never_reach_the_python_reader(native, command, indent, folder, monkeypatch):
    """An indent of 0 stands for JSON Lines."""
    truth, results = (json.loads(path.read_text()) for path in STREET[1:])
    for detection in results:  # as Ultralytics writes them
        detection["image_id"] = f"street_{detection['image_id']:02d}"
    for name, document in (("truth.json", truth), ("results.json", results)):
        (folder / name).write_text(json.dumps(document, indent=indent))
    if indent == 0:
        (folder / "results.json").write_text("\r\n".join(map(json.dumps, results)))
    monkeypatch.delattr(coco.CocoFormat, "_parsed")
    monkeypatch.delattr("evalkit.tasks.detection.geometry.segmentations._read_texts")
    assert report(command, "truth.json", "results.json")["metrics"]["map"] > 0.4


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "uint16", "int32", "uint32", "int64"])
@pytest.mark.parametrize("view", [np.asarray, np.transpose, np.flipud, np.fliplr])
def test_label_maps_of_any_type_and_layout(xp, dtype, view):
    values = np.random.default_rng(0).choice([0, 1, 255, 300, -1], (2, 6, 5)).repeat(9, axis=2)
    true, predicted = (view(side) for side in (values % 70_000).astype(dtype))
    cells, _ = count_pair(xp, PixelMap(true, "a"), PixelMap(predicted, "b"), resize=False)
    pairs = np.stack([true.ravel(), predicted.ravel()], axis=1).astype(int)
    assert cells.tolist() == np.column_stack(np.unique(pairs, axis=0, return_counts=True)).tolist()


def test_scores_are_ordered_by_every_bit(native):
    rng = np.random.default_rng(0)
    close = 0.5 + rng.integers(0, 50, 2000) * 2.0**-53
    score = rng.permutation([*close, *rng.normal(size=2000), 0.0, -0.0, 0.0, 5e-324, -1e308])
    bucket = rng.choice(3, len(score), p=[0.9, 0.05, 0.05])
    assert (
        native.order_by_score(bucket, 3, score, 2).tolist() == np.lexsort((-score, bucket)).tolist()
    )


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid value")
def test_logits_whose_differences_overflow(core):
    scores = np.array([[1e308, -1e308]] * 4)
    metrics = evalkit.classify(scores, np.array([0, 1, 0, 1]), device="cpu").metrics
    assert (metrics["auroc"], metrics["average_precision"]) == (0.5, 0.5)


def test_python_may_exit_while_a_daemon_thread_is_in_a_kernel(native):
    program = """
import threading, time, numpy
from evalkit._native import kernels
def work():
    while True:
        kernels.order_by_score(numpy.zeros(20_000, int), 1, numpy.zeros(20_000), 1)
threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


ONE, BOX, NO = np.zeros(1, int), np.ones((1, 4)), np.zeros(1, bool)
MISUSES = {
    "a bucket out of range": lambda k: k.order_by_score(ONE + 1, 1, np.zeros(1), 1),
    "a negative bucket": lambda k: k.order_by_score(ONE - 1, 1, np.zeros(1), 1),
    "lengths that differ": lambda k: k.order_by_score(ONE, 1, np.zeros(2), 1),
    "floats as indices": lambda k: k.order_by_score(np.zeros(1), 1, np.zeros(1), 1),
    "a row out of range": lambda k: k.box_pairs(
        GroupedRows(ONE + 1, ONE), GroupedRows(ONE, ONE), BOX, BOX, NO, 0.5, 1
    ),
    "three sides": lambda k: k.box_pairs(
        GroupedRows(ONE, ONE), GroupedRows(ONE, ONE), BOX[:, 1:], BOX, NO, 0.5, 1
    ),
    "an object out of range": lambda k: k.match(
        Pairs(ONE, ONE + 1, np.ones(1)), ONE, np.ones(1), NO[None], NO, 1
    ),
    "half a row": lambda k: k.unfilter_png(bytearray(5), 3),
    "maps of two shapes": lambda k: k.count_pixels(np.zeros((1, 2), "u1"), np.zeros((2, 1), "u1")),
    "maps of two types": lambda k: k.count_pixels(np.zeros((1, 2), "i8"), np.zeros((1, 2), "u1")),
}


@pytest.mark.parametrize("misuse", MISUSES)
def test_wrong_arguments_raise(native, misuse):
    with pytest.raises((TypeError, ValueError)):
        MISUSES[misuse](native)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends itself a signal")
def test_an_interrupt_stops_a_kernel(native):
    """A kernel that ignored signals would let the handler run only once, after it had ended."""
    rows = np.arange(1_000_000)
    boxes = np.column_stack([rows * 0, rows, np.ones((len(rows), 2))])
    sides = GroupedRows(rows, rows * 0), GroupedRows(rows[:3000], rows[:3000] * 0)
    calls = []

    def handler(*_):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        signal.setitimer(signal.ITIMER_REAL, 0.02)

    before = signal.signal(signal.SIGALRM, handler)
    try:
        handler()
        with pytest.raises(KeyboardInterrupt):
            native.box_pairs(*sides, boxes, boxes, rows < 0, 0.5, 2)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_the_version_and_the_report_say_which_core_runs(core):
    is_native = core == "native"
    due = "(native core)" if is_native else "(native core turned off by EVALKIT_NATIVE)"
    assert invoke("--version").stdout.strip().endswith(due)
    assert NumpyBackend().native == report(*STREET)["settings"]["native"] == is_native
    assert ("without the native core" in invoke(*STREET, "--full").stdout) != is_native


def test_without_the_extension():
    program = "import sys; sys.modules['evalkit._native.kernels'] = None; import evalkit.__main__"
    command = [sys.executable, "-c", program, *map(str, STREET), "--format", "json"]
    document = json.loads(subprocess.check_output(command))
    assert (document["settings"]["native"], document["metrics"]) == (
        False,
        report(*STREET)["metrics"],
    )


@pytest.mark.parametrize("setting", ["0", "many", "-1", "1.5", "99999"])
def test_a_bad_number_of_threads(setting, monkeypatch):
    monkeypatch.setenv(threads.SETTING, setting)
    assert "EVALKIT_THREADS is" in refusal(*STREET)


@pytest.mark.parametrize(
    ("membership", "files", "due"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/pod/job", {"pod/cpu.max": "200000 100000", "pod/job/cpu.max": "max 100000"}, 2),
        (
            "3:cpu,cpuacct:/docker/x",
            {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
        ("junk", {}, 8),
    ],
)
def test_threads_respect_affinity_and_container_quotas(
    membership, files, due, tmp_path, monkeypatch
):
    for name, text in (files | {"own": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.delenv(threads.SETTING, raising=False)
    monkeypatch.setattr(threads, "CGROUPS", tmp_path)
    monkeypatch.setattr(threads, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8)), raising=False)
    assert threads.thread_count() == due
    monkeypatch.setenv(threads.SETTING, "12")
    assert threads.thread_count() == 12
