"""Verdicts, from a report alone: so a saved one can be judged again."""

import operator
from collections.abc import Sequence
from fractions import Fraction

from evalkit.analysis.figures import Figure, figures_of
from evalkit.analysis.grammar import NOT_WORSE, Gate
from evalkit.analysis.statistics import ALPHA, holm
from evalkit.core.report import Report
from evalkit.core.verdicts import Check, ClassId, Difference, Status, Value, Verdict

OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "==": operator.eq,
}
Key = tuple[str, ClassId]


def judge(report: Report, gates: Sequence[Gate]) -> list[Verdict]:
    return _Judge(report, gates).verdicts()


class _Judge:
    def __init__(self, report: Report, gates: Sequence[Gate]) -> None:
        self.report = report
        self.figures = {gate: figures_of(gate, report) for gate in gates}
        self.intervals = {(i.metric, i.class_id): i for i in report.intervals}
        compared = report.comparison.differences if report.comparison else []
        self.differences = {(d.metric, d.class_id): d for d in compared}
        # Warn-only gates are a family of their own, so that adding one weakens no real gate.
        self.adjusted = {level: self._corrected(level) for level in ("fail", "warn")}

    def _key(self, figure: Figure) -> Key:
        return figure.metric, figure.class_id(self.report)

    def _corrected(self, level: str) -> dict[Key, float]:
        p_values = {
            self._key(figure): test.p_worse
            for gate, figures in self.figures.items()
            if gate.operator == NOT_WORSE and gate.level == level
            for figure in figures
            if (test := self._difference(gate, figure).test)
        }
        return dict(zip(p_values, holm(list(p_values.values())), strict=True))

    def _difference(self, gate: Gate, figure: Figure) -> Difference:
        if self._key(figure) not in self.differences:
            raise gate.error("it needs a baseline.", "Pass --baseline FILE.")
        return self.differences[self._key(figure)]

    def verdicts(self) -> list[Verdict]:
        verdicts = []
        for gate, figures in self.figures.items():
            checks = [self._check(gate, figure) for figure in figures]
            checks = checks or [
                Check(f"{gate.metric}[*]", None, "fail", None, "no class has any truth")
            ]
            seen = {check.status for check in checks}
            status: Status = (
                "fail" if "fail" in seen else "undecided" if "undecided" in seen else "pass"
            )
            verdicts.append(Verdict(gate.text, gate.level, status, status == "pass", checks))
        return verdicts

    def _check(self, gate: Gate, figure: Figure) -> Check:
        subject, value = gate.metric, figure.value(self.report)
        if figure.row is not None:
            subject += f"[{self.report.classes[figure.row]['name']}]"
        if gate.bound:
            if self._key(figure) not in self.intervals:
                raise gate.error(
                    "this report has no interval for it.",
                    "Evaluate again with --intervals, or with this gate.",
                )
            subject, value = (
                f"{subject}.{gate.bound}",
                getattr(self.intervals[self._key(figure)], gate.bound),
            )
        baseline = self._difference(gate, figure).baseline if gate.needs_baseline else 0
        status: Status
        if value is None or baseline is None:
            status, message = "fail", "is undefined" + ("" if value is None else " in the baseline")
        elif gate.operator == NOT_WORSE:
            status, message = self._not_worse(gate, figure)
        else:
            # In decimals, as a person would: 0.93 - 0.02 is 0.91, which it is not in floats.
            limit = (gate.factor or 0) * Fraction(repr(baseline)) + gate.offset
            holds = OPERATORS[gate.operator](Fraction(repr(value)), limit)
            shown, wanted = _apart(value, float(limit))
            status, message = (
                "pass" if holds else "fail",
                f"is {shown}, and must be {gate.operator} {wanted}",
            )
        return Check(subject, figure.class_id(self.report), status, value, f"{subject} {message}")

    def _not_worse(self, gate: Gate, figure: Figure) -> tuple[Status, str]:
        difference = self._difference(gate, figure)
        if not figure.declared(self.report).better:
            raise gate.error(f"{gate.metric} has no better or worse.", "Compare it with a number.")
        if not (test := difference.test):
            raise gate.error(
                "this report has no paired test for it.",
                "Evaluate with the earlier model's predictions as --baseline.",
            )
        family = self.adjusted[gate.level]
        p, (before, after) = family[self._key(figure)], _apart(difference.baseline, difference.new)
        change = f"went from {before} to {after}"
        if test.lost_all:
            return "fail", f"{change}: every hit was lost"
        if p <= ALPHA:
            return "fail", f"{change}, which is more than noise (corrected p = {p:.2g})"
        if test.least_p > ALPHA / len(family):
            return "undecided", f"{change}, on too little data for any drop to be significant"
        return "pass", f"{change}, no worse beyond noise (corrected p = {p:.2g})"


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
