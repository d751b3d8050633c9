"""What each output format says of the gates."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from commands import (
    invoke,
    report,
    spawn,
    write_json,
)
from missed_class import DOUBTFUL, RUN

pytestmark = pytest.mark.usefixtures("missed_class")


def test_a_pass_beside_a_suspected_mistake_says_so_in_every_format():
    files = [f"report.{suffix}" for suffix in ("json", "md", "html", "xml")]
    outputs = [flag for name in files for flag in ("-o", name)]
    result = invoke(*DOUBTFUL, "--gate", "recall[1] > 0", *outputs, GITHUB_ACTIONS="true")
    assert result.exit_code == 0
    for text in (result.stdout, result.stderr, *(Path(name).read_text() for name in files)):
        assert "1 of 1 gate passed, but beside 1 suspected mistake" in " ".join(text.split())


@pytest.mark.parametrize("mistake", [("missing.npz",), ("run.npz", "--no-such-option")])
def test_an_error_names_the_outputs_of_an_earlier_run(mistake):
    write_json("old.json", report(*RUN))
    result = spawn("classify", *mistake, "-o", "old.json", "-o", "new.md")
    assert result.returncode == 2
    assert "old.json is from an earlier run" in result.stderr
    assert "new.md" not in result.stderr


@pytest.mark.parametrize("form", ["table", "markdown", "json"])
@pytest.mark.parametrize("name", ["::error::x", " ::stop-commands::x", "a ##[error]x"])
def test_a_class_name_is_no_command_to_the_ci_system(form, name):
    names = write_json("names.json", ["fine", name])
    result = invoke(*RUN, "--names", names, "--gate", "recall[*] > 0.9", "--format", form)
    assert result.exit_code == 1
    assert not re.search(r"^\s*::|##\[", result.stdout + result.stderr, re.MULTILINE)
    if form == "json":
        assert json.loads(result.stdout)["classes"][1]["name"] == name.strip()


def test_junit_without_gates_has_one_passing_case():
    assert invoke(*RUN, "-o", "report.xml").exit_code == 0
    root = ElementTree.parse("report.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "skipped")] == ["1", "0", "0"]


def test_failed_and_undecided_classes_are_counted_apart_worst_first():
    labels = np.repeat([0, 1, 2, 3], [2, 40, 40, 40])
    preds = labels.copy()
    preds[0], preds[2:17], preds[42:72] = 3, 3, 3
    np.savez("old.npz", preds=labels, labels=labels)
    np.savez("new.npz", preds=preds, labels=labels)
    result = invoke("classify", "new.npz", "--baseline", "old.npz", "--gate", "recall[*] not worse")
    verdict = result.stdout[
        result.stdout.index("of 4 classes and their mean: 3 failed, 1 undecided") :
    ]
    assert re.findall(r"recall\[(\d)\]", verdict) == ["2", "1", "0"]
