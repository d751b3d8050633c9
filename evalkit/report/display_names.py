"""Keeps local folders out of reports, which are published and passed on."""

import os
import re
from collections.abc import Iterable
from itertools import chain

from msgspec.structs import replace

from evalkit.io.source import display_name
from evalkit.report.data import ModelEntry, ReportData, Slice
from evalkit.report.statistics import Comparison
from evalkit.warning_codes import ReportWarning

BEFORE_PATH = r"(?<![^\s(\['\"=:])"
ABSOLUTE_START = re.compile(BEFORE_PATH + r"(?:/(?=[^\s/])|[A-Za-z]:[/\\])")
SEPARATOR = re.compile(r"[/\\]")


class FolderRemover:
    """Rewrites text so that it names each source, and each file in one, by its display name."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._names = {}
        for path in paths:
            for spelling in (path.rstrip("/\\"), os.path.normpath(path), os.path.abspath(path)):
                if SEPARATOR.search(spelling.strip("/\\")) or os.path.isabs(spelling):
                    self._names[spelling] = display_name(path)
        longest_first = sorted(self._names, key=len, reverse=True)
        spellings = "|".join(map(re.escape, longest_first)) or "(?!)"
        self._known = re.compile(rf"{BEFORE_PATH}(?:{spellings})(?![\w-])")

    def __call__(self, text: str) -> str:
        text = self._known.sub(lambda found: self._names[found[0]], text)
        position = 0
        while found := ABSOLUTE_START.search(text, position):
            text = text[: found.start()] + _without_existing_folders(text[found.start() :])
            position = found.start() + 1
        return text


def _without_existing_folders(text: str) -> str:
    """For a path that no argument gave, such as one in a data.yaml. It may have spaces."""
    end = 0
    for separator in SEPARATOR.finditer(text, 1):
        if not os.path.isdir(text[: separator.start()]):
            break
        end = separator.end()
    return text[end:]


def with_display_names(report: ReportData, paths: Iterable[str]) -> ReportData:
    """The report without the folders of these paths, or of any other path on this machine."""
    shown = FolderRemover(paths)

    def warnings(written: list[ReportWarning]) -> list[ReportWarning]:
        return [replace(warning, message=shown(warning.message)) for warning in written]

    def model(entry: ModelEntry) -> ModelEntry:
        if (details := entry.details) is None:
            return entry
        notes = list(map(shown, details.notes))
        details = replace(details, notes=notes, warnings=warnings(details.warnings))
        return replace(entry, details=details)

    return replace(
        report,
        display=replace(report.display, notes=list(map(shown, report.display.notes))),
        warnings=warnings(report.warnings),
        models=list(map(model, report.models)),
    )


def without_stored_folders(report: ReportData) -> ReportData:
    """For showing a report that was stored with paths as they were typed, perhaps elsewhere."""

    def comparison(stored: Comparison | None) -> Comparison | None:
        return stored and replace(stored, baseline=display_name(stored.baseline))

    def part(stored: Slice) -> Slice:
        return replace(stored, comparison=comparison(stored.comparison))

    paths = [verdict.source for verdict in report.gates if verdict.source]
    if report.comparison:
        paths.append(report.comparison.baseline)
    texts = [*report.display.notes, *(warning.message for warning in report.warnings)]
    for name in filter(None, chain(*report.inputs.values())):
        path = re.compile(rf"{BEFORE_PATH}(?:/[^,;:]*?|\S*)[/\\]{re.escape(name)}(?![\w-])")
        paths += chain(*map(path.findall, texts))
    return replace(
        with_display_names(report, paths),
        comparison=comparison(report.comparison),
        slices=list(map(part, report.slices)),
        gates=[replace(v, source=v.source and display_name(v.source)) for v in report.gates],
    )
