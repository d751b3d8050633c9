"""Calls from several threads leave the process as it was."""

import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import evalkit
from evalkit.compute.threads import ignoring_warnings
from evalkit.render import files


def test_only_the_calling_threads_warnings_are_hidden_and_only_meanwhile():
    def warn(text):
        warnings.warn(text, stacklevel=1)

    with warnings.catch_warnings(record=True) as shown, ThreadPoolExecutor(1) as other:
        warnings.simplefilter("always")
        before = list(warnings.filters)
        overlapping = ignoring_warnings(start="of the other")
        with ignoring_warnings():
            other.submit(overlapping.__enter__).result()
            warn("hidden")
            other.submit(warn, "elsewhere").result()
        other.submit(warn, "of the other thread").result()
        other.submit(overlapping.__exit__, None, None, None).result()
        warn("later")
        assert warnings.filters == before
    assert [str(warning.message) for warning in shown] == ["elsewhere", "later"]


@pytest.mark.usefixtures("folder")
def test_two_threads_save_to_one_path(monkeypatch):
    report = evalkit.classify([0, 1], [0, 1])
    both_have_drafts = threading.Barrier(2, timeout=30)
    write = files._write
    monkeypatch.setattr(files, "_write", lambda *given: (write(*given), both_have_drafts.wait()))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(report.save, ["r.json"] * 2))
    assert os.listdir() == ["r.json"]
