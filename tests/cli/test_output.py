"""What reaches the terminal and the disk."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rich.cells import cell_len

from commands import SAMPLES, invoke, refusal, report, spawn
from evalkit import __version__
from evalkit.render import progress

pytestmark = pytest.mark.usefixtures("folder")
CLASSIFY = "classify", SAMPLES / "preds.pt", SAMPLES / "labels.pt"
DETECT = "detect", SAMPLES / "coco.json", SAMPLES / "dets.json"


def many_classes(count):
    labels = np.arange(count * 4) % count
    np.save("l.npy", labels)
    np.save("p.npy", np.where(labels == 17, 3, labels))
    return "classify", "p.npy", "l.npy"


@pytest.mark.parametrize("columns", [44, 80, 120])
@pytest.mark.parametrize(
    "names",
    ["a,b,c,d", "正常,划痕,污渍,非常细小而且难以发现的表面裂纹缺陷", f"{'long ' * 30},b,c,d"],
)
def test_tables_fit_and_no_number_is_cut(columns, names):
    text = invoke(*CLASSIFY, "--names", names, columns=columns).stdout
    assert max(map(cell_len, text.splitlines())) <= columns
    for row in report(*CLASSIFY)["classes"]:
        assert all(f"{row[key]:.3f}" in text for key in ("recall", "f1", "average_precision"))
    assert "\x1b" not in text
    assert "…" not in text


def test_wide_characters_keep_columns_aligned():
    lines = (
        invoke(*CLASSIFY, "--names", "正常,b,污渍,裂纹").stdout.split("By class\n")[1].splitlines()
    )
    assert len({cell_len(line) for line in lines[:6]}) == 1


def test_the_matrix_has_true_rows_and_is_shaded_with_or_without_colour():
    cells = {(r, c): n for r, c, n in report(*CLASSIFY)["confusion"]["cells"]}
    plain = invoke(*CLASSIFY).stdout.split("Confusion")[1]
    assert re.search(rf"^3 +█{cells[3, 0]} .* ▒{cells[3, 3]}$", plain, re.MULTILINE)
    share = cells[3, 0] / sum(n for (row, _), n in cells.items() if row == 3)
    assert f"█{share:.2f}" in invoke(*CLASSIFY, "--confusion", "rows").stdout
    terminal = {"FORCE_COLOR": "1", "TERM": "xterm-256color", "NO_COLOR": None}
    assert "48;5;160m" in invoke(*CLASSIFY, **terminal).stdout
    colourless = invoke(*CLASSIFY, **terminal | {"NO_COLOR": "1"}).stdout
    assert "48;5" not in colourless
    assert "█" in colourless


def test_many_classes_show_the_worst_and_how_to_get_the_rest():
    command = many_classes(60)
    text = invoke(*command).stdout
    assert re.search(r"─\n17 +4 +0\.000", text)
    assert re.search(r"\n17 +3 +4 +1\.000", text)
    assert "--full" in text
    assert "\n59 " not in text
    assert invoke(*command, "--full").stdout.count("\n59 ") > 2


def test_twenty_thousand_classes_stay_sparse():
    assert len(report(*many_classes(20_000))["confusion"]["cells"]) == 20_000


def test_users_text_stays_text():
    names = "--names", "[bold]x[/bold],<b>|*y*,:smile:,\x1b[31mred"
    text = invoke(*CLASSIFY, *names, columns=200)
    assert all(name in text.stdout for name in ("[bold]x[/bold]", ":smile:", r"\x1b[31mred"))
    assert "\x1b" not in text.stdout + text.stderr
    markdown = invoke(*CLASSIFY, *names, "--format", "markdown").stdout
    assert "&#60;b&#62;&#124;&#42;y&#42;" in markdown
    assert "<b>" not in markdown


def test_an_ascii_terminal():
    np.save("x.npy", [0, 1])
    result = spawn(
        "classify", "x.npy", "x.npy", "--names", "正常,b", env={"PYTHONIOENCODING": "ascii"}
    )
    assert (result.returncode, result.stdout.isascii()) == (0, True)


def test_files_hold_what_standard_output_would():
    assert invoke(*DETECT, "-o", "r.json", "-o", "r.md").exit_code == 0
    assert Path("r.md").read_text() == invoke(*DETECT, "--format", "markdown").stdout
    document = json.loads(Path("r.json").read_text())
    assert document == report(*DETECT)
    assert (document["schema_version"], document["task"], document["gates"]) == (1, "detect", [])


def test_an_existing_file_survives_a_failed_run():
    Path("r.json").write_text("old")
    refusal("detect", DETECT[2], DETECT[1], "-o", "r.json")
    assert Path("r.json").read_text() == "old"
    assert os.listdir() == ["r.json"]


@pytest.mark.parametrize(
    ("path", "said"), [("r.doc", "extension"), ("no/r.json", "folder"), ("in.json", "inputs")]
)
def test_outputs_are_checked_before_the_work(path, said):
    Path("in.json").write_text("not even JSON")
    assert said in refusal("detect", "in.json", "in.json", "-o", path)


def test_a_closed_pipe_and_a_full_disk():
    reader, writer = os.pipe()
    os.close(reader)
    closed = spawn(*DETECT, stdout=writer)
    os.close(writer)
    assert (closed.returncode, closed.stderr) == (0, "")
    if os.path.exists("/dev/full"):
        with open("/dev/full", "w") as full:
            assert "No space left" in spawn(*DETECT, stdout=full).stderr


@pytest.mark.parametrize(
    ("flags", "status"), [("--conf 5 --format json --gate map>0", 0), ("--iou 50", 2)]
)
def test_a_closed_standard_error_does_not_pass_for_a_failed_gate(flags, status):
    reader, writer = os.pipe()
    os.close(reader)
    assert spawn(*DETECT, *flags.split(), stderr=writer).returncode == status
    os.close(writer)


def test_a_bug_has_its_own_status(monkeypatch):
    monkeypatch.setattr("evalkit.tasks.detection.task.load_models", lambda *args, **kwargs: 1 / 0)
    result = invoke(*DETECT)
    assert (result.exit_code, "a bug in evalkit" in result.stderr) == (3, True)


def test_long_work_shows_progress_on_a_terminal(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    with open(terminal, "w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stream)
        with progress.progress_bar() as advance:
            advance("Reading [x].json", 1, 4)
    shown = b""
    while b"25%" not in shown:
        shown += os.read(screen, 65536)
    os.close(screen)
    assert b"Reading [x].json" in shown


def imported_by(*args):
    command = [sys.executable, "-X", "importtime", "-m", "evalkit", *map(str, args)]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


@pytest.mark.parametrize("command", [[], ["classify"], ["detect"], ["segment"], ["speed"]])
def test_help_has_examples_and_imports_neither_torch_nor_numpy(command):
    assert "Examples" in invoke(*command, "--help").stdout
    modules = imported_by(*command, "--help")
    assert "typer" in modules
    assert not {"torch", "numpy"} & modules


def test_json_on_the_cpu_does_not_import_torch():
    assert "torch" not in imported_by(*DETECT, "--device", "cpu")


def test_version():
    assert spawn("--version").stdout.split()[:2] == ["evalkit", __version__]
