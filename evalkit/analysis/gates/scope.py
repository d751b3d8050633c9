"""The numbers that a gate is judged on: those of the whole report, or of one slice."""

from collections.abc import Sequence
from typing import NamedTuple

from evalkit.analysis.gates.grammar import EXTREMES, Gate
from evalkit.analysis.metric_ref import MetricRef
from evalkit.report.data import Run, Slice, Statistics, TaskReport
from evalkit.report.statistics import Check, ClassId, Difference, Status, Value


class Subject(NamedTuple):
    """One number that a gate checks."""

    label: str  # such as recall[crack].lower on light=night
    class_id: ClassId
    value: Value
    slice: str | None

    def check(self, status: Status, message: str, shortfall: float | None = None) -> Check:
        """The outcome for this number. `message` continues its label."""
        text = f"{self.label} {message}"
        return Check(self.label, self.class_id, status, self.value, text, self.slice, shortfall)


class Scope:
    """The whole report, or one slice of it."""

    def __init__(
        self,
        report: TaskReport,
        measured: Statistics | Slice,
        name: str | None,
        runs: Sequence[tuple[str, Run | Slice]],
    ) -> None:
        self.report = report
        self.name = name
        self._runs = runs
        self._intervals = {(i.metric, i.class_id): i for i in measured.intervals}
        self._differences = {}
        self._class_means = {}
        if comparison := measured.comparison:
            self._differences = {(d.metric, d.class_id): d for d in comparison.differences}
            self._class_means = {d.metric: d for d in comparison.class_means}

    @classmethod
    def whole(cls, report: TaskReport, statistics: Statistics) -> "Scope":
        """The scope of a gate that names no slice."""
        return cls(report, statistics, None, [(run.name, run) for run in statistics.runs])

    @classmethod
    def of_slice(cls, report: TaskReport, statistics: Statistics, part: Slice) -> "Scope":
        """The scope of one of the report's slices."""
        runs = [
            (run.name, run_slice)
            for run in statistics.runs
            for run_slice in run.slices
            if run_slice.name == part.name
        ]
        return cls(report.within(part), part, part.name, runs)

    def subject(self, gate: Gate, ref: MetricRef) -> Subject:
        """The metric itself, an end of its interval, or its extreme over several runs."""
        label = gate.metric
        if ref.row is not None:
            label += f"[{self.report.classes[ref.row]['name']}]"
        if gate.bound in EXTREMES:
            value, run_name = self._extreme(gate, ref)
            label += f".{gate.bound} ({run_name})"
        elif gate.bound:
            value = self._interval_end(gate, ref)
            label += f".{gate.bound}"
        else:
            value = ref.value(self.report)
        return Subject(self._placed(label), ref.class_id(self.report), value, self.name)

    def difference(self, gate: Gate, ref: MetricRef) -> Difference:
        """The change of one number since the baseline."""
        key = ref.metric, ref.class_id(self.report)
        if key in self._differences:
            return self._differences[key]
        if self.name:
            fix = "Give its predictions as --baseline, or a report made with the same --slices."
            raise gate.error(f"it needs a baseline on {self.name}.", fix)
        raise gate.error("it needs a baseline.", "Pass --baseline FILE.")

    def class_mean(self, gate: Gate) -> tuple[Subject, Difference]:
        """The mean of the gate's metric over the classes, and its change."""
        if gate.metric not in self._class_means:
            raise gate.error(
                "this report has no paired test of the mean over classes.",
                "Evaluate again with this gate, and the earlier model's predictions as --baseline.",
            )
        difference = self._class_means[gate.metric]
        label = self._placed(f"{gate.metric} (mean over classes)")
        return Subject(label, None, difference.new, self.name), difference

    def _placed(self, label: str) -> str:
        return f"{label} on {self.name}" if self.name else label

    def _interval_end(self, gate: Gate, ref: MetricRef) -> Value:
        interval = self._intervals.get((ref.metric, ref.class_id(self.report)))
        if interval is None:
            raise gate.error(
                "this report has no interval for it.",
                "Evaluate again with --intervals, or with this gate.",
            )
        return interval.lower if gate.bound == "lower" else interval.upper

    def _extreme(self, gate: Gate, ref: MetricRef) -> tuple[Value, str]:
        """The lowest or highest value of any run, and the name of that run."""
        if not self._runs:
            raise gate.error(f".{gate.bound} needs several runs.", "Evaluate with --runs.")
        values = [
            (value, name) for name, run in self._runs if (value := ref.in_run(run)) is not None
        ]
        if not values:
            return None, "no run"
        return min(values) if gate.bound == "min" else max(values)


def told_apart(first: float, second: float) -> tuple[str, str]:
    """Both numbers as text, with enough digits to tell them apart."""
    for digits in range(4, 18):
        texts = _with_digits(first, digits), _with_digits(second, digits)
        if texts[0] != texts[1] or first == second:
            break
    return texts


def _with_digits(number: float, digits: int) -> str:
    return f"{number:,.0f}" if abs(number) >= 10**digits else f"{number:.{digits}g}"
