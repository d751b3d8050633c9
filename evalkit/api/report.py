"""The report that users hold."""

import copy
import io
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, get_args

import msgspec

from evalkit.analysis.plan import make_plan
from evalkit.api import logger_keys, report_parts
from evalkit.api.report_parts import ConfusionMatrix, GateResult, Interval, Slice
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted, nearest
from evalkit.io.model_names import split_name
from evalkit.options.declaration import given_values
from evalkit.options.run import run_options
from evalkit.options.saved import JUDGING_OPTIONS
from evalkit.options.values import Path, Texts, as_list
from evalkit.pipeline.configuration import load_configuration
from evalkit.pipeline.saved import judge_again
from evalkit.pipeline.steps import Finished
from evalkit.render import files, formats
from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import without_ci_commands
from evalkit.render.tables.verdicts import check_lines
from evalkit.report.data import ReportData

if TYPE_CHECKING:
    from rich.console import Console

METRICS_IN_REPR = 3


class GateError(AssertionError):
    """A gate failed. `report` holds the verdicts."""

    def __init__(self, message: str, report: "Report") -> None:
        super().__init__(message, report)
        self.report = report

    def __str__(self) -> str:
        return str(self.args[0])


class Report:
    """The result of an evaluation. Its properties return copies, so changing them does no harm."""

    __iter__ = None  # or Python would iterate by asking for report[0]

    def __init__(self, _evaluated: Finished) -> None:
        """Do not call this. The functions and accumulators return reports."""
        self._report = _evaluated.report
        self._style = RenderOptions(pictures=_evaluated.gallery)

    @property
    def task(self) -> str:
        """The command that evaluated, such as `detect`."""
        return self._report.task

    @property
    def metrics(self) -> dict[str, float | None]:
        """The overall metrics by name. An undefined value is None."""
        return dict(self._report.metrics)

    @property
    def classes(self) -> list[dict[str, Any]]:
        """A dict for each class, with its `id`, `name`, `support` and metrics."""
        return copy.deepcopy(self._report.classes)

    @property
    def warnings(self) -> list[dict[str, Any]]:
        """A dict for each warning, with its `code`, `message` and `suspect`."""
        return msgspec.to_builtins(self._report.warnings)

    @property
    def models(self) -> list[dict[str, Any]]:
        """A dict for each ranked model, the best first, with `name`, `metrics`, `passed` and
        `standing`.
        """
        return msgspec.to_builtins(self._report.models)

    @property
    def name(self) -> str | None:
        """The model's name. On a leaderboard it is the best that passes, or else the best."""
        return self._report.name

    @property
    def passed(self) -> bool:
        """Whether the command would exit with 0: no gate failed."""
        return not self._report.blocked

    @property
    def gates(self) -> list[GateResult]:
        """The verdicts on the gates that the report was made with."""
        return list(map(report_parts.gate_result, self._report.gates))

    @property
    def intervals(self) -> dict[str, Interval]:
        """The intervals by name, such as `map` or `ap/person`. Empty unless they were asked for."""
        return report_parts.intervals_by_name(self._report.intervals, self._report.classes)

    @property
    def slices(self) -> dict[str, Slice]:
        """The slices by name, such as `light=night`."""
        return {part.name: report_parts.public_slice(part) for part in self._report.slices}

    @property
    def confusion(self) -> ConfusionMatrix | None:
        """The confusion matrix, or None. For objects, the last label is the background."""
        confusion = self._report.confusion
        return None if confusion is None else report_parts.dense_confusion(confusion)

    def __getitem__(self, name: str) -> float | None:
        """A value by its name in `flat`: `map`, `ap/person`. None where it is undefined."""
        values = self._values()
        if name not in values:
            known = values if "/" in str(name) else self._report.metrics
            raise KeyError(f"the report has no metric {name!r}. {nearest(str(name), known)}")
        return values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._values()

    def to_dict(self) -> dict[str, Any]:
        """The whole JSON report."""
        import json

        return json.loads(formats.render("json", self._report, self._style))

    def flat(
        self, prefix: str = "", *, per_class: bool = True, safe_keys: bool = False
    ) -> dict[str, float]:
        """All values in one dict. Undefined values are left out.

        Its keys look like `map`, `ap/person` and `map/light=night`. With `safe_keys` they are those
        that MLflow, Weights & Biases and TensorBoard all take: `map`, `ap_by_class/person` and
        `map_on_light/night`.
        """
        if safe_keys:
            values = logger_keys.values_by_safe_key(self._report, per_class)
        else:
            values = self._values(per_class)
        return {f"{prefix}{name}": value for name, value in values.items() if value is not None}

    def check(self, *gates: Texts, baseline: Any = None) -> None:
        """Raise `GateError` if one of these gates fails, or one that the report was made with."""
        __tracebackhide__ = True  # pytest shows the test's own line
        listed = [gate for given in gates for gate in as_list(given)]
        if not listed and not self._report.gates:
            raise InputError("there is no gate to check.", fix="Give one, as 'recall[*] >= 0.9'.")
        if baseline is not None and not listed:
            raise InputError("a baseline needs a gate.", fix="Give one, as 'map >= baseline'.")
        judged = [self]
        if listed:
            judged.append(self._judged({"gates": listed, "baseline": baseline}))
        failed = [report for report in judged if not report.passed]
        if failed:
            lines = [line for report in failed for line in report._failure_lines()]
            raise GateError("\n".join(lines), failed[-1])

    def save(self, *paths: Path) -> None:
        """Write the report to each path, as .json, .html, .md, .csv or JUnit .xml.

        A file that evalkit did not write is never replaced: that raises `InputError`.
        """
        documents = {os.fspath(path): formats.of_path(os.fspath(path)) for path in paths}
        files.write_all(
            (path, formats.render(format_name, self._report, self._style).encode())
            for path, format_name in documents.items()
        )

    def save_plots(self, folder: Path, format: formats.PlotFormat = "png") -> None:
        """Save the charts in this folder, as `--plots` does."""
        from evalkit.render.figures.plots import plot_files

        if format not in get_args(formats.PlotFormat):
            raise InputError(f"the format is '{format}'.", fix="Choose png or svg.")
        files.write_all(plot_files(self._report, self._style, os.fspath(folder), format))

    def _failure_lines(self) -> list[str]:
        return [
            f"{verdict.gate}: {'; '.join(check_lines(verdict, self._style))}"
            for verdict in self._report.gates
            if verdict.blocks
        ]

    def _values(self, per_class: bool = True) -> dict[str, float | None]:
        """Return every value by its name in `flat`, also those that are undefined."""
        report = self._report
        metrics_by_suffix: dict[str, dict[str, Any]] = {"": report.metrics}
        for part in report.slices:
            metrics_by_suffix[f"/{part.name}"] = part.metrics
        if per_class:
            suffixes = report_parts.class_suffixes(report.classes)
            for row in report.classes:
                metrics = {key: value for key, value in row.items() if key not in ("id", "name")}
                metrics_by_suffix[suffixes[row["id"]]] = metrics
        return {
            f"{name}{suffix}": value
            for suffix, metrics in metrics_by_suffix.items()
            for name, value in metrics.items()
        }

    @classmethod
    def _with_python_warnings(cls, finished: Finished) -> "Report":
        """Make a report, and raise its suspected mistakes as Python warnings too."""
        for warning in finished.report.warnings:
            if warning.suspect and not warning.allowed:
                text = f"evalkit: {warning.message} [{warning.code}]"
                warnings.warn(text, stacklevel=_stack_level_of_user())
        return cls(finished)

    @staticmethod
    def _with_baseline_data(keywords: Mapping[str, Any]) -> Mapping[str, Any]:
        """Replace a baseline that is a `Report` by its data, which the pipeline takes."""
        baseline = keywords.get("baseline")
        if isinstance(baseline, Report):
            return {**keywords, "baseline": baseline._report}
        return keywords

    def _judged(self, keywords: Mapping[str, Any]) -> "Report":
        """Return this report, judged again under these keywords."""
        given = given_values(self._with_baseline_data(keywords), JUDGING_OPTIONS)
        config = load_configuration(self.task, given)
        plan = make_plan(run_options(given), config, saved=self._report)
        return Report(judge_again(self._report, plan, Runtime("cpu")))

    def __repr__(self) -> str:
        text = f"Report {self.task}"
        for name in self._report.display.compared[:METRICS_IN_REPR]:
            value = self._report.metrics[name]
            if value is not None:
                text += f" {name}={value:.4g}"
        if not self.passed:
            text += ", gates failed"
        suspects = self._report.suspected_mistakes
        if suspects:
            text += f", {counted(len(suspects), 'suspected mistake')}"
        return f"<{text}>"

    def __rich_console__(self, console: "Console", options: object) -> Iterator[Any]:
        from evalkit.render import terminal

        yield from terminal.renderables(self._report, self._style, console)
        yield from map(terminal.warning_text, self._report.warnings)
        if self._report.gates:
            yield from terminal.verdicts(self._report, self._style)

    def _recorded(self, **settings: Any) -> "Console":
        from rich.console import Console

        console = Console(file=io.StringIO(), record=True, force_jupyter=False, **settings)
        console.print(self, crop=False)
        return console

    def __str__(self) -> str:
        text = self._recorded(color_system=None).export_text()
        return without_ci_commands("\n".join(map(str.rstrip, text.splitlines())))

    def _repr_html_(self) -> str:
        frame = '<pre style="font-family: monospace; line-height: 1.25">{code}</pre>'
        console = self._recorded(color_system="256", width=100, no_color=False)
        return console.export_html(code_format=frame, inline_styles=True)


def named_reports(reports: Any) -> list[tuple[str | None, ReportData | str]]:
    """Pair each report's data, or its path, with any name that a dict or NAME=FILE gives it."""
    named: list[tuple[str | None, Any]] = []
    if isinstance(reports, Mapping):
        for name, with_that_name in reports.items():
            named += [(str(name), report) for report in as_list(with_that_name)]
    else:
        named += map(split_name, as_list(reports))
    return [(name, _data_or_path(report)) for name, report in named]


def _data_or_path(report: Report | Path) -> ReportData | str:
    if isinstance(report, Report):
        return report._report
    return os.fspath(report)


def _stack_level_of_user() -> int:
    """Return the `stacklevel` at which the caller's warning points to the user's line."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    outermost_in_evalkit = 1
    for level, (frame, _) in enumerate(traceback.walk_stack(sys._getframe(1)), 1):
        if frame.f_code.co_filename.startswith(package):
            outermost_in_evalkit = level
    return outermost_in_evalkit + 1
