"""Running evalkit as a user does."""

import csv
import json
import os
import re
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path
from unittest.mock import patch

from typer.main import get_command
from typer.testing import CliRunner

from evalkit.cli.program import ALL_COMMANDS, program

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"

# Declaring a command's options is half the work of a small run, so it is done once.
_program = cache(program)
_parser = cache(get_command)


def invoke(*args, columns=80, **env):
    """In this process, which is quick. As in the real program, only the named command is built."""
    words = list(map(str, args))
    commands = (words[0],) if words and words[0] in ALL_COMMANDS else ALL_COMMANDS
    # The runner would build the parser again on each call.
    with patch("typer.testing._get_command", _parser):
        return CliRunner().invoke(_program(commands), words, env={"COLUMNS": str(columns), **env})


def spawn(*args, env=None, **options):
    """The real program."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    environment = os.environ | {"COLUMNS": "80"} | (env or {})
    command = [sys.executable, "-m", "evalkit", *map(str, args)]
    return subprocess.run(command, text=True, env=environment, timeout=120, check=False, **options)


def report(*args, status=0):
    result = invoke(*args, "--format", "json")
    assert result.exit_code == status, result.stderr
    return json.loads(result.stdout)


def as_written(*args, status=0):
    """The report with whatever evalkit asks about allowed. `suspects` then has those codes."""
    result = invoke(*args, "--format", "json")
    if result.exit_code == status:
        return json.loads(result.stdout)
    codes = re.findall(r"--allow\s+(\w+)", result.stderr)
    return report(*args, *(word for code in codes for word in ("--allow", code)), status=status)


def refusal(*args):
    """The message of a run that must end in status 2 with no output."""
    result = invoke(*args)
    assert result.exit_code == 2, result.stderr or result.stdout
    assert result.stdout == ""
    return " ".join(result.stderr.split())


def advice(message, flag):
    """The option that a message tells the user to pass, with its value."""
    value = re.search(rf"{flag} ('[^']*'|\S+?)\.?(\s|$)", message)[1]
    return flag, value.strip("'")


def write_text(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return str(name)


def warnings(document):
    return {warning["code"]: warning["message"] for warning in document["warnings"]}


def suspects(document):
    return {warning["code"] for warning in document["warnings"] if warning["suspect"]}


def write_csv(name, header, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return name


def write_json(name, document):
    Path(name).write_text(json.dumps(document))
    return str(name)


def table(document, name):
    return next(table for table in document["tables"] if table["name"] == name)


def restricted(new, old):
    """`new` without the keys that later releases added."""
    if isinstance(old, dict):
        return {key: restricted(new[key], value) for key, value in old.items()}
    if isinstance(old, list):
        return [restricted(*pair) for pair in zip(new, old, strict=True)]
    return new


def rank_environments(size):
    """The variables that torchrun would give to each rank, with a free port on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {"WORLD_SIZE": str(size), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    shared["OMP_NUM_THREADS"] = "1"
    return [os.environ | shared | {"RANK": str(rank)} for rank in range(size)]


def launch(size, *command):
    """As torchrun would, but keeping each rank's own status and output."""
    children = [
        subprocess.Popen(
            [sys.executable, *map(str, command)],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for environment in rank_environments(size)
    ]
    try:
        return [(*child.communicate(timeout=120), child.returncode) for child in children]
    finally:
        for child in children:
            child.kill()


def manual_example(page, containing, **names):
    """Runs the page's one Python example with this text, and returns its variables."""
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    (example,) = (text for text in examples if containing in text)
    exec(example, names)
    return names
