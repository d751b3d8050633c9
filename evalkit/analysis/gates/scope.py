"""The numbers that a gate is judged on: those of the whole report, or of one slice."""

from collections.abc import Sequence
from typing import NamedTuple

from evalkit.analysis.gates.grammar import EXTREMES, Gate
from evalkit.analysis.metric_ref import MetricRef
from evalkit.report.data import Run, Slice, Statistics, TaskReport
from evalkit.report.statistics import Check, ClassId, Difference, Status, Value

LEAST_DIGITS = 4
MOST_DIGITS = 17  # enough to tell any two floats apart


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
    """The whole report or one slice of it, with its intervals, differences and runs."""

    def __init__(
        self,
        report: TaskReport,
        measured: Statistics | Slice,
        name: str | None,
        runs: Sequence[tuple[str, Run | Slice]],
    ) -> None:
        self.report = report
        self.name = name  # of the slice; None for the whole report
        self._runs = runs
        self._intervals = {(entry.metric, entry.class_id): entry for entry in measured.intervals}
        self._differences = {}
        self._class_means = {}
        if comparison := measured.comparison:
            for difference in comparison.differences:
                self._differences[difference.metric, difference.class_id] = difference
            for mean in comparison.class_means:
                self._class_means[mean.metric] = mean

    @classmethod
    def whole(cls, report: TaskReport, statistics: Statistics) -> "Scope":
        """The scope of a gate that names no slice."""
        return cls(report, statistics, None, [(run.name, run) for run in statistics.runs])

    @classmethod
    def of_slice(cls, report: TaskReport, statistics: Statistics, part: Slice) -> "Scope":
        """The scope of one of the report's slices."""
        runs = []
        for run in statistics.runs:
            for run_slice in run.slices:
                if run_slice.name == part.name:
                    runs.append((run.name, run_slice))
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
        return Subject(self._with_slice_name(label), ref.class_id(self.report), value, self.name)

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
        label = self._with_slice_name(f"{gate.metric} (mean over classes)")
        return Subject(label, None, difference.new, self.name), difference

    def _with_slice_name(self, label: str) -> str:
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
        values = []
        for name, run in self._runs:
            value = ref.value(run)
            if value is not None:
                values.append((value, name))
        if not values:
            return None, "no run"
        return min(values) if gate.bound == "min" else max(values)


def told_apart(first: float, second: float) -> tuple[str, str]:
    """Both numbers as text, with enough digits to tell them apart."""
    for digits in range(LEAST_DIGITS, MOST_DIGITS + 1):
        first_text = _with_digits(first, digits)
        second_text = _with_digits(second, digits)
        if first_text != second_text or first == second:
            break
    return first_text, second_text


def _with_digits(number: float, digits: int) -> str:
    if abs(number) >= 10**digits:  # the format "g" would use an exponent
        return f"{number:,.0f}"
    return f"{number:.{digits}g}"
