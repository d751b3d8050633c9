"""Writes the files that are derived from declarations in the source: `make generate`."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import evalkit
from docs import reference
from evalkit.render.json import schema

ROOT = Path(__file__).parent.parent
STUB_START = '''"""The public API, for editors. `make generate` writes this file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

from torch import nn

from evalkit.api import accumulators, trainer
from evalkit.api.report import GateError, Report
from evalkit.api.report_parts import ConfusionMatrix, GateCheck, GateResult, Interval, Slice
from evalkit.errors import InputError

__version__: str
'''


def definition(function, indent=""):
    signature = str(inspect.signature(function))
    signature = re.sub(
        r"\b(typing|collections\.abc|os|evalkit\.api\.report)\.|'(?=nn\.)|(?<=Module)'",
        "",
        signature,
    )
    signature = re.sub(r"Optional\[(Literal\[.*?\])\]", r"\1 | None", signature)
    doc = (
        inspect.getdoc(function)
        .replace("\n", f"\n{indent}    ")
        .replace(f"\n{indent}    \n", "\n\n")
    )
    return f'{indent}def {function.__name__}{signature}:\n{indent}    """{doc}\n{indent}    """\n'


def stub():
    parts = [STUB_START, f"__all__ = {evalkit.__all__}"]
    for name in evalkit.__all__:
        value = getattr(evalkit, name)
        if inspect.isfunction(value):
            parts.append(definition(value))
        elif (home := value.__module__.removeprefix("evalkit.api.")) in ("accumulators", "trainer"):
            heading = f'class {name}({home}.{name}):\n    """{value.__doc__}"""\n'
            parts.append(heading + definition(value.__init__, "    "))
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", "stub.pyi"]
    return subprocess.check_output(command, input="\n".join(parts), text=True, cwd=ROOT)


FILES = {
    "evalkit/__init__.pyi": stub,
    "docs/api.md": reference.api_page,
    "docs/metrics.md": reference.metrics_page,
    "docs/options.md": reference.options_page,
    "docs/warnings.md": reference.warnings_page,
    "docs/report.schema.json": lambda: schema() + "\n",
}

if __name__ == "__main__":
    for name, text in {name: write() for name, write in FILES.items()}.items():
        (ROOT / name).write_text(text)
