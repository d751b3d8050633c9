"""Keeps local folders out of reports, which are published and passed on."""

import os
import re
from collections.abc import Iterable

from msgspec.structs import replace

from evalkit.io.source import display_name
from evalkit.report.data import ModelEntry, ReportData
from evalkit.report.statistics import Comparison, Verdict
from evalkit.warning_codes import ReportWarning

# A path begins a text, or follows a space, an opening bracket, a quote, "=" or ":".
BEFORE_PATH = r"(?<![^\s(\['\"=:])"
AFTER_PATH = r"(?![\w-])"
ABSOLUTE_START = re.compile(BEFORE_PATH + r"(?:/(?=[^\s/])|[A-Za-z]:[/\\])")
SEPARATOR = re.compile(r"[/\\]")
MATCHES_NOTHING = "(?!)"


class FolderRemover:
    """Rewrites text so that it names each source, and each file in one, by its display name."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._names = {}
        for path in paths:
            for spelling in (path.rstrip("/\\"), os.path.normpath(path), os.path.abspath(path)):
                if SEPARATOR.search(spelling.strip("/\\")) or os.path.isabs(spelling):
                    self._names[spelling] = display_name(path)
        longest_first = sorted(self._names, key=len, reverse=True)
        spellings = "|".join(map(re.escape, longest_first)) or MATCHES_NOTHING
        self._known_paths = re.compile(f"{BEFORE_PATH}(?:{spellings}){AFTER_PATH}")

    def __call__(self, text: str) -> str:
        text = self._known_paths.sub(lambda match: self._names[match[0]], text)
        position = 0
        while match := ABSOLUTE_START.search(text, position):
            start = match.start()
            text = text[:start] + _without_existing_folders(text[start:])
            position = start + 1
        return text


def _without_existing_folders(text: str) -> str:
    """A text that begins with an absolute path, without those of its folders that exist here.

    This is for a path that no argument gave, such as one in a data.yaml. It may have spaces, so
    only the file system can tell where it ends.
    """
    end = 0
    for separator in SEPARATOR.finditer(text, 1):
        if not os.path.isdir(text[: separator.start()]):
            break
        end = separator.end()
    return text[end:]


def with_display_names(report: ReportData, paths: Iterable[str]) -> ReportData:
    """The report without the folders of these paths, or of any other path on this machine."""
    remove_folders = FolderRemover(paths)
    notes = [remove_folders(note) for note in report.display.notes]
    return replace(
        report,
        display=replace(report.display, notes=notes),
        warnings=_rewritten_warnings(report.warnings, remove_folders),
        models=[_rewritten_model(entry, remove_folders) for entry in report.models],
    )


def _rewritten_warnings(
    warnings: list[ReportWarning], remove_folders: FolderRemover
) -> list[ReportWarning]:
    return [replace(warning, message=remove_folders(warning.message)) for warning in warnings]


def _rewritten_model(entry: ModelEntry, remove_folders: FolderRemover) -> ModelEntry:
    if entry.details is None:
        return entry
    notes = [remove_folders(note) for note in entry.details.notes]
    warnings = _rewritten_warnings(entry.details.warnings, remove_folders)
    return replace(entry, details=replace(entry.details, notes=notes, warnings=warnings))


def without_stored_folders(report: ReportData) -> ReportData:
    """A stored report without folders, also those of another machine.

    Earlier releases stored paths as they were typed.
    """
    slices = [
        replace(part, comparison=_with_baseline_name(part.comparison)) for part in report.slices
    ]
    return replace(
        with_display_names(report, _stored_paths(report)),
        comparison=_with_baseline_name(report.comparison),
        slices=slices,
        gates=[_with_source_name(verdict) for verdict in report.gates],
    )


def _stored_paths(report: ReportData) -> list[str]:
    """The paths of the configuration and the baseline, and those of inputs that a text names."""
    paths = [verdict.source for verdict in report.gates if verdict.source]
    if report.comparison:
        paths.append(report.comparison.baseline)
    texts = [*report.display.notes, *(warning.message for warning in report.warnings)]
    input_names = [name for names in report.inputs.values() for name in names if name]
    for name in input_names:
        # The folders of an absolute path may have spaces, and those of a relative one may not.
        pattern = re.compile(rf"{BEFORE_PATH}(?:/[^,;:]*?|\S*)[/\\]{re.escape(name)}{AFTER_PATH}")
        for text in texts:
            paths += pattern.findall(text)
    return paths


def _with_baseline_name(comparison: Comparison | None) -> Comparison | None:
    if comparison is None:
        return None
    return replace(comparison, baseline=display_name(comparison.baseline))


def _with_source_name(verdict: Verdict) -> Verdict:
    if not verdict.source:
        return verdict
    return replace(verdict, source=display_name(verdict.source))
