"""Different processors have different names, or timings from other hardware would pass as equal."""

import subprocess
import sys
from unittest import mock

import pytest

from evalkit.compute import devices

INTEL = "processor\t: 0\nmodel\t\t: 85\nmodel name\t: Intel(R) Xeon(R)\n"
ARM = "processor\t: 0\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: 0xd0c\n"


@pytest.mark.parametrize(
    ("cpuinfo", "name"), [(INTEL, "Intel(R) Xeon(R)"), (ARM, "Arm, implementer 0x41, part 0xd0c")]
)
def test_on_linux(cpuinfo, name, tmp_path, monkeypatch):
    (tmp_path / "cpuinfo").write_text(cpuinfo)
    monkeypatch.setattr(devices, "CPUINFO", tmp_path / "cpuinfo")
    with mock.patch.object(sys, "platform", "linux"):
        assert devices.processor_name() == name


@pytest.mark.parametrize(("answer", "name"), [("Apple M2 Pro\n", "Apple M2 Pro"), (OSError, "arm")])
def test_on_macos(answer, name, monkeypatch):
    monkeypatch.setattr(subprocess, "check_output", mock.Mock(side_effect=[answer]))
    monkeypatch.setattr("platform.processor", lambda: "arm")
    with mock.patch.object(sys, "platform", "darwin"):
        assert devices.processor_name() == name
