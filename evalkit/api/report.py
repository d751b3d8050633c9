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
from evalkit.api import report_parts
from evalkit.api.report_parts import ConfusionMatrix, GateResult, Interval, Slice
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted, nearest
from evalkit.options.declaration import build, given_values
from evalkit.options.shared import JUDGING_OPTIONS, SharedOptions
from evalkit.options.values import Path, Texts, as_list
from evalkit.pipeline.saved import judge_again
from evalkit.pipeline.steps import Finished
from evalkit.render import files, formats
from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import without_ci_commands
from evalkit.render.tables.verdicts import check_lines

if TYPE_CHECKING:
    from rich.console import Console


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
        self._report, self._style = _evaluated.report, RenderOptions(pictures=_evaluated.gallery)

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
        if name not in (values := self._values()):
            known = values if "/" in str(name) else self._report.metrics
            raise KeyError(f"the report has no metric {name!r}. {nearest(str(name), known)}")
        return values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._values()

    def to_dict(self) -> dict[str, Any]:
        """The whole JSON report."""
        import json

        return json.loads(formats.render("json", self._report, self._style))

    def flat(self, prefix: str = "", *, per_class: bool = True) -> dict[str, float]:
        """All values in one dict, for loggers.

        Its keys look like `map`, `ap/person` and `map/light=night`. Undefined values are left out.
        """
        values = self._values(per_class).items()
        return {f"{prefix}{name}": value for name, value in values if value is not None}

    def check(self, *gates: Texts, baseline: Any = None) -> None:
        """Raise `GateError` if one of these gates fails, or one that the report was made with."""
        __tracebackhide__ = True  # pytest shows the test's own line
        listed = [gate for given in gates for gate in as_list(given)]
        if not listed and not self._report.gates:
            raise InputError("there is no gate to check.", fix="Give one, as 'recall[*] >= 0.9'.")
        if baseline is not None and not listed:
            raise InputError("a baseline needs a gate.", fix="Give one, as 'map >= baseline'.")
        judged = [self, self._judged({"gates": listed, "baseline": baseline})] if listed else [self]
        if failed := [report for report in judged if not report.passed]:
            lines = [
                f"{verdict.gate}: {'; '.join(check_lines(verdict, self._style))}"
                for report in failed
                for verdict in report._report.gates
                if verdict.blocks
            ]
            raise GateError("\n".join(lines), failed[-1])

    def save(self, *paths: Path) -> None:
        """Write the report to each path, as .json, .html, .md, .csv or JUnit .xml.

        A file that evalkit did not write is never replaced: that raises `InputError`.
        """
        chosen = {os.fspath(path): formats.of_path(os.fspath(path)) for path in paths}
        files.write_all(
            (path, formats.render(name, self._report, self._style).encode())
            for path, name in chosen.items()
        )

    def save_plots(self, folder: Path, format: formats.PlotFormat = "png") -> None:
        """Save the charts in this folder, as `--plots` does."""
        from evalkit.render.figures.plots import plot_files

        if format not in get_args(formats.PlotFormat):
            raise InputError(f"the format is '{format}'.", fix="Choose png or svg.")
        files.write_all(plot_files(self._report, self._style, os.fspath(folder), format))

    def _values(self, per_class: bool = True) -> dict[str, float | None]:
        report = self._report
        groups: dict[str, dict[str, Any]] = {"": report.metrics}
        groups |= {f"/{part.name}": part.metrics for part in report.slices}
        suffixes = report_parts.class_suffixes(report.classes)
        for row in report.classes if per_class else ():
            groups[suffixes[row["id"]]] = {k: row[k] for k in row if k not in ("id", "name")}
        return {
            f"{metric}{suffix}": value
            for suffix, values in groups.items()
            for metric, value in values.items()
        }

    @classmethod
    def _warning(cls, finished: Finished) -> "Report":
        """A new report, whose suspected mistakes are raised as Python warnings too."""
        for warning in finished.report.warnings:
            if warning.suspect and not warning.allowed:
                text = f"evalkit: {warning.message} [{warning.code}]"
                warnings.warn(text, stacklevel=_calls_within_evalkit())
        return cls(finished)

    @staticmethod
    def _unwrapping_baseline(keywords: Mapping[str, Any]) -> Mapping[str, Any]:
        baseline = keywords.get("baseline")
        return (
            {**keywords, "baseline": baseline._report} if isinstance(baseline, Report) else keywords
        )

    def _judged(self, keywords: Mapping[str, Any]) -> "Report":
        options = build(
            SharedOptions, given_values(self._unwrapping_baseline(keywords), JUDGING_OPTIONS)
        )
        plan = make_plan(options, self.task, saved=self._report)
        return Report(judge_again(self._report, plan, Runtime("cpu")))

    def __repr__(self) -> str:
        shown = self._report.display.compared[:3]
        values = (f" {n}={value:.4g}" for n in shown if (value := self.metrics[n]) is not None)
        verdict = "" if self.passed else ", gates failed"
        if suspects := self._report.suspected_mistakes:
            verdict += f", {counted(len(suspects), 'suspected mistake')}"
        return f"<Report {self.task}{''.join(values)}{verdict}>"

    def __rich_console__(self, console: "Console", options: object) -> Iterator[Any]:
        from evalkit.render import terminal

        yield from terminal.renderables(self._report, self._style, console)
        yield from map(terminal.warning_text, self._report.warnings)
        if self._report.gates:
            yield from terminal.verdicts(self._report, self._style)

    def _recorded(self, **settings: Any) -> "Console":
        from rich.console import Console

        console = Console(file=io.StringIO(), record=True, force_jupyter=False, **settings)
        console.print(self)
        return console

    def __str__(self) -> str:
        text = self._recorded(color_system=None).export_text()
        return without_ci_commands("\n".join(map(str.rstrip, text.splitlines())))

    def _repr_html_(self) -> str:
        frame = '<pre style="font-family: monospace; line-height: 1.25">{code}</pre>'
        console = self._recorded(color_system="256", width=100, no_color=False)
        return console.export_html(code_format=frame, inline_styles=True)


def _calls_within_evalkit() -> int:
    """The stack level of the user's own call, counted from the function that asks."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1))]
    inside = [n for n, file in enumerate(files) if file.startswith(package)]
    return max(inside, default=0) + 2
