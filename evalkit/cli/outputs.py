"""Report files: checked before the work, and replaced only by a complete new one."""

import os
import stat
from contextlib import suppress

from evalkit.cli import console
from evalkit.core.errors import InputError
from evalkit.core.report import Report
from evalkit.render import formats
from evalkit.render.grids import Style


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def check(paths: list[str], inputs: list[str]) -> None:
    for path in paths:
        folder = os.path.dirname(os.path.realpath(path))
        if _suffix(path) not in formats.BY_SUFFIX:
            fix = f"End its name in one of {', '.join(formats.BY_SUFFIX)}."
            raise InputError("its suffix names no format.", file=f"-o {path}", fix=fix)
        if not os.path.isdir(folder):
            raise InputError(
                "its folder does not exist.", file=f"-o {path}", fix="Create it first."
            )
        if os.path.isdir(path) or not os.access(folder, os.W_OK):
            raise InputError("it cannot be written.", file=f"-o {path}", fix="Choose another path.")
        if os.path.exists(path) and any(
            os.path.exists(i) and os.path.samefile(i, path) for i in inputs
        ):
            raise InputError(
                "it is one of the inputs.", file=f"-o {path}", fix="Choose another name."
            )


def write(paths: list[str], report: Report, style: Style) -> None:
    """Every file is written beside its target before any target is replaced."""
    drafts: dict[str, str] = {}
    try:
        for path in paths:
            target = os.path.realpath(path)
            drafts[target] = draft = f"{target}.{os.getpid()}.part"
            with open(draft, "wb") as file:
                file.write(formats.render(formats.BY_SUFFIX[_suffix(path)], report, style).encode())
            if os.path.exists(target):
                os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
        for path, draft in drafts.items():
            os.replace(draft, path)
    except OSError as error:
        problem = f"it cannot be written: {error.strerror}."
        raise InputError(problem, file=f"-o {path}", fix="Choose another path.") from None
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                os.remove(draft)


def tell_github(report: Report, style: Style) -> None:
    """Under GitHub Actions: the step summary, and annotations on standard error."""
    if os.environ.get("GITHUB_ACTIONS") == "true":
        console.aside(formats.render("github", report, style))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(summary, "ab") as file:
                file.write(formats.render("markdown", report, style).encode() + b"\n")
        except OSError as error:  # it is a courtesy, and must not change the exit status
            console.aside(f"warning: the step summary cannot be written: {error.strerror}.\n")
