"""Writes the files that are derived from declarations in the source: `make generate`."""

import inspect
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import evalkit
from docs import api_reference, reference
from evalkit.render.json import schema

ROOT = Path(__file__).parent.parent
STUB_START = '''"""The public API, for editors. `make generate` writes this file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

from torch import nn

from evalkit.api import accumulators, trainer
from evalkit.api.history import History
from evalkit.api.report import GateError, Report
from evalkit.api.report_parts import ConfusionMatrix, GateCheck, GateResult, Interval, Slice
from evalkit.errors import InputError

__version__: str
'''
INDENT = "    "
# The stub imports what the signatures take from these modules.
MODULE_PREFIX = r"\b(typing|collections\.abc|os|evalkit\.api\.(report|history))\."
MODULES_WITH_KEYWORDS = ("accumulators", "trainer")  # their classes take a command's options


def definition(function: Any) -> str:
    """Write a function's entry in the stub, with each of its keywords."""
    signature = str(inspect.signature(function))
    signature = re.sub(MODULE_PREFIX, "", signature)
    signature = signature.replace("'nn.Module | Path'", "nn.Module | str | PathLike[str]")
    signature = re.sub(r"Optional\[(Literal\[.*?\])\]", r"\1 | None", signature)
    docstring = textwrap.indent(f'"""{inspect.getdoc(function)}\n"""\n', INDENT)
    return f"def {function.__name__}{signature}:\n{docstring}"


def stub() -> str:
    """Write `evalkit/__init__.pyi`, formatted by ruff."""
    parts = [STUB_START, f"__all__ = {evalkit.__all__}"]
    for name in evalkit.__all__:
        value = getattr(evalkit, name)
        module = value.__module__.removeprefix("evalkit.api.")
        if inspect.isfunction(value):
            parts.append(definition(value))
        elif module in MODULES_WITH_KEYWORDS:
            heading = f'class {name}({module}.{name}):\n{INDENT}"""{value.__doc__}"""\n'
            parts.append(heading + textwrap.indent(definition(value.__init__), INDENT))
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", "stub.pyi"]
    return subprocess.check_output(command, input="\n".join(parts), text=True, cwd=ROOT)


FILES = {
    "evalkit/__init__.pyi": stub,
    "docs/api.md": api_reference.api_page,
    "docs/metrics.md": reference.metrics_page,
    "docs/options.md": reference.options_page,
    "docs/warnings.md": reference.warnings_page,
    "docs/report.schema.json": lambda: schema() + "\n",
}

if __name__ == "__main__":
    # All are made before any is written, so that an error leaves the files as they were.
    texts = {name: make() for name, make in FILES.items()}
    for name, text in texts.items():
        (ROOT / name).write_text(text)
