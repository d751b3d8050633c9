"""Noticing a busy machine, and the default number of threads."""

import os
import subprocess
import sys

import pytest
import torch

from commands import SAMPLES, refusal, report, suspects, warnings
from evalkit.models import device
from evalkit.tasks.speed import contention
from evalkit.tasks.speed.contention import Waits, competition

START = Waits(10, {"1": 5.0, "2": 7.0}, 3, 4)
QUICK = "speed", SAMPLES / "model.py", "--warmup", 0, "--iterations", 5


@pytest.mark.parametrize(
    ("after", "threads", "said"),
    [
        (Waits(12, {"1": 5.1, "2": 7.1}, 3.1, 4.1), 2, None),
        (Waits(10.01, {"1": 5.01, "2": 7.01}, 3, 4), 2, None),
        (Waits(12, {"1": 5.3, "3": 0.3}, 3, 4), 2, "waited for a core for 0.60 s"),
        (Waits(12, START.queued, 4, 4), 8, "quota stopped it for 1.00 s"),
        (Waits(12, START.queued, 4, 4), 8, "pass --threads 2"),
        (Waits(12, START.queued, 3, 5), 2, "other virtual machines"),
        (Waits(12, {}, 3, 4, load=9), 2, "load average is 9.0"),
        (Waits(12, {}, 3, 4, load=3), 2, None),
    ],
)
def test_the_evidence(monkeypatch, after, threads, said):
    monkeypatch.setattr(contention, "usable_cores", lambda: 2.5)
    found = competition(START, after, threads)
    assert found is None if said is None else said in found


@pytest.mark.real_load
@pytest.mark.parametrize("line", ["throttled_usec 1500000", "throttled_time 1500000000"])
def test_the_counters_are_read(tmp_path, monkeypatch, line):
    (tmp_path / "self/task/7").mkdir(parents=True)
    (tmp_path / "self/task/7/schedstat").write_text("900 2500000000 4\n")
    (tmp_path / "cpu.stat").write_text(f"nr_throttled 3\n{line}\n")
    stolen = 3 * os.sysconf("SC_CLK_TCK")
    (tmp_path / "stat").write_text(f"cpu0 1 1 1 1 1 1 1 {stolen} 0\ncpu1 1 1 1 1 1 1 1 99 0\n")
    monkeypatch.setattr(contention, "PROC", tmp_path)
    monkeypatch.setattr(contention, "control_groups", lambda: [tmp_path])
    monkeypatch.setattr(contention, "allowed_cores", lambda: {0})
    assert contention.read_waits()[1:] == ({"7": 2.5}, 1.5, 3, 0)


def test_a_busy_machine_is_a_suspected_mistake(monkeypatch, folder):
    seconds = iter(range(100))

    def always_waiting():
        now = next(seconds)
        return Waits(now, {"1": now}, 0, 0)

    monkeypatch.setattr(contention, "read_waits", always_waiting)
    assert "busy_machine" in suspects(report(*QUICK))
    assert "--allow busy_machine" in refusal(*QUICK, "--strict")
    assert "was not measured" in refusal(*QUICK, "--gate", "fps >= 1e12")
    assert report(*QUICK, "--gate", "fps >= 0.001", "-o", "busy.json")["verdict"]["passed"]
    gate = "--gate", "fps >= baseline * 0.01"
    assert "busy_machine" in refusal(*QUICK, "--baseline", "busy.json", *gate)


@pytest.mark.real_load
@pytest.mark.skipif(not os.path.exists("/proc/self/schedstat"), reason="needs Linux's counters")
def test_with_real_competition_for_one_core():
    """More load from elsewhere can only add to the waiting."""
    allowed = os.sched_getaffinity(0)
    report(*QUICK)  # the imports would take twice as long beside the rival
    os.sched_setaffinity(0, {min(allowed)})
    rival = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        document = report(*QUICK[:-2], "--seconds", 0.5, "--threads", 1)
    finally:
        rival.kill()
        rival.wait()
        os.sched_setaffinity(0, allowed)
    assert "The machine was busy" in warnings(document)["busy_machine"]


def test_the_default_threads_keep_within_the_quota(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(device, "usable_cores", lambda: 2.5)
    torch.set_num_threads(8)
    try:
        assert report(*QUICK)["settings"]["threads"] == 2
        assert report(*QUICK, "--threads", 3)["settings"]["threads"] == 3
        assert torch.get_num_threads() == 8
    finally:
        torch.set_num_threads(1)
