"""A pytest plugin that skips a file of tests if a library that it compares with is not installed.

Only the GPU check loads it. Anywhere else a missing peer is an error.
"""

import re

import pytest

PEERS = ("faster_coco_eval", "hotcoco", "jsonschema", "onnx", "onnxruntime", "shapely", "sklearn")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector):
    report = yield
    missing = re.search(r"No module named '(\w+)'", report.longreprtext)
    if report.failed and missing and missing[1] in PEERS:
        report.outcome = "skipped"
        report.longrepr = (str(collector.path), 1, f"{missing[1]} is not installed")
    return report
