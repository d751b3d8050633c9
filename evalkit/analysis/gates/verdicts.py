"""The gates' verdicts. They need only a report, so a saved one can be judged again."""

import operator
from collections.abc import Sequence
from fractions import Fraction

from evalkit.analysis.gates.grammar import EXTREMES, NOT_WORSE, Gate
from evalkit.analysis.gates.selection import refs_of, slices_of
from evalkit.analysis.metric_ref import MetricRef
from evalkit.analysis.stats.distributions import ALPHA, holm
from evalkit.report.data import Run, Slice, Statistics, TaskReport
from evalkit.report.statistics import Check, ClassId, Difference, Status, Value, Verdict

OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "==": operator.eq,
}


def judge(report: TaskReport, statistics: Statistics, gates: Sequence[Gate]) -> list[Verdict]:
    runs, slices = statistics.runs, statistics.slices
    whole = _Scope(report, statistics, None, [(run.name, run) for run in runs])
    parts = {
        p.name: _Scope(
            report.within(p),
            p,
            p.name,
            [(run.name, own) for run in runs for own in run.slices if own.name == p.name],
        )
        for p in slices
    }
    checked = {
        gate: [
            (scope, ref)
            for scope in (
                [parts[p.name] for p in slices_of(gate, report, slices)] if gate.slice else [whole]
            )
            for ref in refs_of(gate, scope.report)
        ]
        for gate in gates
    }
    # Warn-only gates are a family of their own, so that adding one weakens no real gate.
    families = {level: _corrected(checked, level) for level in ("fail", "warn")}
    verdicts = []
    for gate, refs in checked.items():
        checks = [scope.check(gate, ref, families[gate.level]) for scope, ref in refs]
        checks = checks or [
            Check(
                f"{gate.metric}[{gate.selector}]",
                None,
                "fail",
                None,
                "no class has any ground truth",
            )
        ]
        seen = {check.status for check in checks}
        status: Status = (
            "fail" if "fail" in seen else "undecided" if "undecided" in seen else "pass"
        )
        verdicts.append(
            Verdict(gate.text, gate.level, status, status == "pass", checks, gate.source)
        )
    return verdicts


def _corrected(checked: dict[Gate, list["_ScopedRef"]], level: str) -> dict["_ScopedRef", float]:
    p_values = {
        (scope, ref): test.p_worse
        for gate, refs in checked.items()
        if gate.operator == NOT_WORSE and gate.level == level
        for scope, ref in refs
        if (test := scope.difference(gate, ref).test)
    }
    return dict(zip(p_values, holm(list(p_values.values())), strict=True))


class _Scope:
    """The whole report, or one slice of it."""

    def __init__(
        self,
        report: TaskReport,
        measured: Statistics | Slice,
        name: str | None,
        runs: Sequence[tuple[str, Run | Slice]],
    ) -> None:
        self.report, self.name, self.runs = report, name, runs
        self.intervals = {(i.metric, i.class_id): i for i in measured.intervals}
        compared = measured.comparison.differences if measured.comparison else []
        self.differences = {(d.metric, d.class_id): d for d in compared}

    def _key(self, ref: MetricRef) -> tuple[str, ClassId]:
        return ref.metric, ref.class_id(self.report)

    def difference(self, gate: Gate, ref: MetricRef) -> Difference:
        if self._key(ref) in self.differences:
            return self.differences[self._key(ref)]
        if self.name:
            fix = "Give its predictions as --baseline, or a report made with the same --slices."
            raise gate.error(f"it needs a baseline on {self.name}.", fix)
        raise gate.error("it needs a baseline.", "Pass --baseline FILE.")

    def check(self, gate: Gate, ref: MetricRef, family: dict["_ScopedRef", float]) -> Check:
        label, value = gate.metric, ref.value(self.report)
        if ref.row is not None:
            label += f"[{self.report.classes[ref.row]['name']}]"
        if gate.bound in EXTREMES:
            label, value = self._extreme(gate, ref, label)
        elif gate.bound:
            if self._key(ref) not in self.intervals:
                raise gate.error(
                    "this report has no interval for it.",
                    "Evaluate again with --intervals, or with this gate.",
                )
            label, value = (
                f"{label}.{gate.bound}",
                getattr(self.intervals[self._key(ref)], gate.bound),
            )
        baseline = self.difference(gate, ref).baseline if gate.needs_baseline else 0
        status: Status
        shortfall = None
        if value is None or baseline is None:
            status, message = "fail", "is undefined" + ("" if value is None else " in the baseline")
        elif gate.operator == NOT_WORSE:
            status, message = self._not_worse(gate, ref, family)
            sign = 1 if ref.declared(self.report).better == "higher" else -1
            shortfall = sign * (baseline - value)
        else:
            # In decimals, as a person would: 0.93 - 0.02 is 0.91, which it is not in floats.
            limit = (gate.factor or 0) * Fraction(repr(baseline)) + gate.offset
            holds = OPERATORS[gate.operator](Fraction(repr(value)), limit)
            shown, wanted = _apart(value, float(limit))
            shortfall = abs(value - float(limit)) * (-1 if holds else 1)
            status, message = (
                "pass" if holds else "fail",
                f"is {shown}, and must be {gate.operator} {wanted}",
            )
        label += f" on {self.name}" if self.name else ""
        class_id = ref.class_id(self.report)
        return Check(label, class_id, status, value, f"{label} {message}", self.name, shortfall)

    def _extreme(self, gate: Gate, ref: MetricRef, label: str) -> tuple[str, Value]:
        if not self.runs:
            raise gate.error(f".{gate.bound} needs several runs.", "Evaluate with --runs.")
        values = [
            (value, name) for name, run in self.runs if (value := ref.in_run(run)) is not None
        ]
        value, name = (
            sorted(values)[0 if gate.bound == "min" else -1] if values else (None, "no run")
        )
        return f"{label}.{gate.bound} ({name})", value

    def _not_worse(
        self, gate: Gate, ref: MetricRef, family: dict["_ScopedRef", float]
    ) -> tuple[Status, str]:
        difference = self.difference(gate, ref)
        if not ref.declared(self.report).better:
            raise gate.error(
                f"{gate.metric} is neither better nor worse when it is higher.",
                "Compare it with a number.",
            )
        if not (test := difference.test):
            raise gate.error(
                "this report has no paired test for it.",
                "Evaluate with the earlier model's predictions as --baseline.",
            )
        p, (before, after) = family[self, ref], _apart(difference.baseline, difference.new)
        change = f"went from {before} to {after}"
        if test.lost_all:
            return "fail", f"{change}: every hit was lost"
        if p <= ALPHA:
            return "fail", f"{change}, which is more than noise (corrected p = {p:.2g})"
        if test.least_p > ALPHA / len(family):
            return "undecided", f"{change}, on too little data for any drop to be significant"
        if test.p_worse <= ALPHA:
            return "pass", (
                f"{change}, which is within noise after allowing for {len(family):,} tests "
                f"(p = {test.p_worse:.2g} alone, corrected p = {p:.2g})"
            )
        return "pass", f"{change}, no worse beyond noise (corrected p = {p:.2g})"


_ScopedRef = tuple[_Scope, MetricRef]


def _apart(first: Value, second: Value) -> tuple[str, str]:
    """Both numbers, with enough digits to tell them apart."""
    for digits in range(4, 18):
        one, other = (
            f"{n:,.0f}" if n and abs(n) >= 10**digits else f"{n:.{digits}g}"
            for n in (first, second)
        )
        if one != other or first == second:
            break
    return one, other
