"""The gates' verdicts, as lines of text."""

import math
import re
from collections import Counter
from collections.abc import Iterable

from evalkit.errors import counted, short_list
from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import printable
from evalkit.report.data import ReportData
from evalkit.report.statistics import Check, ClassId, Verdict

CHECKS_SHOWN = 10
# Each label of a verdict, the worst first, with the word for it in a sentence.
LABEL_WORDS = {"FAIL": "failed", "WARN": "warned", "UNDECIDED": "undecided", "PASS": "passed"}


def status_label(verdict: Verdict) -> str:
    """The label that stands before a gate: FAIL, WARN, UNDECIDED or PASS."""
    if verdict.status == "fail" and verdict.level == "warn":
        return "WARN"
    return verdict.status.upper()


def verdict_line(report: ReportData) -> str:
    """The outcome of all gates in one line, such as "1 of 2 gates failed"."""
    labels = Counter(status_label(verdict) for verdict in report.gates)
    gates = counted(len(report.gates), "gate")
    if "FAIL" in labels:
        opening = f"{labels['FAIL']:,} of {gates} failed"
        return ", ".join([opening, *_tally(labels, ["WARN", "UNDECIDED"])])

    doubt = ""
    suspects = report.suspected_mistakes
    if suspects:
        mistakes = counted(len(suspects), "suspected mistake")
        doubt = printable(f", but beside {mistakes} ({short_list(suspects, 3)})")
    if set(labels) == {"PASS"}:
        return f"{labels['PASS']:,} of {gates} passed{doubt}"
    return f"No gate failed{doubt}: {', '.join(_tally(labels, LABEL_WORDS))}"


def _tally(labels: Counter[str], wanted: Iterable[str]) -> list[str]:
    return [f"{labels[label]:,} {LABEL_WORDS[label]}" for label in wanted if label in labels]


def overall_status(report: ReportData) -> str:
    """The worst label of any gate. A suspected mistake turns a pass into WARN."""
    labels = {status_label(verdict) for verdict in report.gates}
    if report.suspected_mistakes:
        labels.add("WARN")
    return next(label for label in LABEL_WORDS if label in labels)


def gate_sources(report: ReportData) -> str:
    """The configuration files that gates came from, or "" if all were given directly."""
    files = list(dict.fromkeys(verdict.source for verdict in report.gates if verdict.source))
    if not files:
        return ""
    subject = "Gates" if all(verdict.source for verdict in report.gates) else "Some gates"
    return printable(f"{subject} from {short_list(files)}")


def gated_metrics(report: ReportData, by_class: bool) -> list[str]:
    """The overall or the per-class metrics that gates name, those of failed gates first."""
    names = dict.fromkeys(
        _metric_of(check)
        for verdict in report.gates_worst_first
        for check in verdict.checks
        if (check.class_id is not None) == by_class
    )
    known = next(iter(report.classes), {}) if by_class else report.metrics
    return [name for name in names if name in known]


def failed_metrics(report: ReportData) -> set[tuple[str, ClassId]]:
    """Each metric and class that fails a gate on the whole data, and not only on a slice."""
    return {
        (_metric_of(check), check.class_id)
        for verdict in report.gates
        for check in verdict.checks
        if check.status == "fail" and not check.slice
    }


def _metric_of(check: Check) -> str:
    """The name with which a check's subject begins: "recall" for "recall[cat]"."""
    return re.split(r"[\[. ]", check.subject, maxsplit=1)[0]


def unmet_checks(verdict: Verdict) -> list[Check]:
    """The failed checks and then the undecided ones, each with the largest shortfall first."""

    def order(check: Check) -> tuple[bool, float]:
        # An undefined value has no shortfall, and counts as the worst.
        shortfall = math.inf if check.shortfall is None else check.shortfall
        return check.status != "fail", -shortfall

    return sorted((check for check in verdict.checks if check.status != "pass"), key=order)


def check_lines(verdict: Verdict, style: RenderOptions) -> list[str]:
    """What to show under a gate: its one check, or a count and the checks that it did not meet."""
    if len(verdict.checks) == 1:
        return [verdict.checks[0].message]
    unmet = unmet_checks(verdict)
    if not unmet:
        return [f"holds for all {_what_was_checked(verdict)}"]

    shown = unmet[: style.limit(CHECKS_SHOWN)]
    hidden = unmet[len(shown) :]
    lines = [f"of {_what_was_checked(verdict)}: {_status_counts(unmet)}"]
    lines += [check.message for check in shown]
    if hidden:
        lines.append(f"and {len(hidden):,} more ({_status_counts(hidden)}); --full shows all")
    return lines


def _status_counts(checks: list[Check]) -> str:
    counts: Counter[str] = Counter(check.status for check in checks)
    words = {"fail": "failed", "undecided": "undecided"}
    return ", ".join(
        f"{counts[status]:,} {word}" for status, word in words.items() if status in counts
    )


def _what_was_checked(verdict: Verdict) -> str:
    """'80 classes', '80 classes and their mean', or on slices '12 metrics'."""
    total = len(verdict.checks)
    if any(check.slice for check in verdict.checks):
        return f"{total:,} metrics"
    classes = sum(check.class_id is not None for check in verdict.checks)
    if 0 < classes < total:
        return f"{classes:,} classes and their mean"
    return f"{total:,} classes"
