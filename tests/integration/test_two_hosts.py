"""Ranks on two hosts, which are two network namespaces joined by a virtual cable."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from commands import report, write_json
from scenes import loose_scenes

ADDRESSES = "10.99.0.1", "10.99.0.2"  # they exist only inside the namespaces


def inside(host, *command):
    return [
        "nsenter",
        f"--target={host.pid}",
        "--user",
        "--net",
        "--preserve-credentials",
        *command,
    ]


@pytest.fixture
def hosts(folder):
    """Each namespace lives as long as the process that made it."""

    def hold(*command):
        script = "sh", "-c", "echo; exec cat"
        try:
            holder = subprocess.Popen(
                [*command, *script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        except FileNotFoundError:
            pytest.skip("needs unshare and nsenter")
        if not stack.enter_context(holder).stdout.readline():
            pytest.skip("this machine does not allow network namespaces")
        return holder

    with ExitStack() as stack:
        first = hold("unshare", "--map-root-user", "--net")
        second = hold(*inside(first, "unshare", "--net"))
        cable = f"ip link add cable type veth peer name cable netns {second.pid}"
        if subprocess.run(inside(first, "sh", "-c", cable), check=False).returncode:
            pytest.skip("needs ip, and a kernel with veth")
        for host, address in zip((first, second), ADDRESSES, strict=True):
            setup = f"ip addr add {address}/24 dev cable; ip link set cable up; ip link set lo up"
            subprocess.run(inside(host, "sh", "-ec", setup), check=True)
        yield first, second


@pytest.fixture
def start(hosts):
    """Four ranks, two on each host."""
    children = []

    def start(*arguments):
        shared = {"WORLD_SIZE": "4", "MASTER_ADDR": ADDRESSES[0], "MASTER_PORT": "29500"}
        shared |= {"GLOO_SOCKET_IFNAME": "cable", "OMP_NUM_THREADS": "1", "COLUMNS": "300"}
        for rank in range(4):
            command = inside(hosts[rank // 2], sys.executable, "-m", "evalkit", *arguments)
            environment = os.environ | shared | {"RANK": str(rank)}
            children.append(
                subprocess.Popen(
                    command,
                    env=environment,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    text=True,
                )
            )
        return children

    yield start
    for child in children:
        child.kill()
        child.communicate()


def files():
    truth, detections = loose_scenes(1)
    parts = [write_json(f"part{n}.json", detections[n::4]) for n in range(4)]
    return write_json("truth.json", truth), *parts


def test_two_hosts_equal_one_process(start):
    arguments = "detect", *files(), "--errors", "--intervals", "--resamples", "100"
    arguments += "--allow", "images_split"  # so that the ranks must exchange detections
    for child in start(*arguments, "-o", "report.json"):
        message = child.communicate(timeout=120)[1]
        assert child.returncode == 0, message
    assert json.loads(Path("report.json").read_text()) == report(*arguments)


def test_the_others_end_when_a_rank_is_killed(start):
    """The last rank's file is a pipe, so it is known to be midway once it has opened that."""
    truth, *parts = files()
    report("detect", truth, *parts, "--allow", "images_split", "-o", "report.json")
    earlier = Path("report.json").read_text()
    os.remove(parts[-1])
    os.mkfifo(parts[-1])
    before = sorted(os.listdir())
    *others, last = start("detect", truth, *parts, "-o", "report.json", "-o", "report.html")
    deadline, pipe = time.monotonic() + 120, None
    while pipe is None:
        try:
            pipe = os.open(parts[-1], os.O_WRONLY | os.O_NONBLOCK)
        except OSError:  # nobody reads it yet
            assert last.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.05)
    last.kill()
    last.wait()
    os.close(pipe)
    for child in others:
        message = child.communicate(timeout=60)[1]
        assert child.returncode == 2
        assert message.count("lost its connection to another rank") == 1
        assert "Traceback" not in message
    assert (sorted(os.listdir()), Path("report.json").read_text()) == (before, earlier)
