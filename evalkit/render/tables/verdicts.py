"""The gates' verdicts, as lines of text."""

import math
import re

from evalkit.errors import counted, short_list
from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import printable
from evalkit.report.data import ReportData
from evalkit.report.statistics import Check, ClassId, Verdict

CHECKS_SHOWN = 10


def status_label(verdict: Verdict) -> str:
    return (
        "WARN" if verdict.status == "fail" and verdict.level == "warn" else verdict.status.upper()
    )


def verdict_line(report: ReportData) -> str:
    labels = [status_label(verdict) for verdict in report.gates]
    words = {"FAIL": "failed", "WARN": "warned", "UNDECIDED": "undecided", "PASS": "passed"}
    counts = ", ".join(
        f"{labels.count(key)} {word}" for key, word in words.items() if key in labels
    )
    opening = (
        "Gates failed"
        if "FAIL" in labels
        else "Gates passed"
        if set(labels) == {"PASS"}
        else "No gate failed"
    )
    if "FAIL" in labels or not (suspects := report.suspected_mistakes):
        return f"{opening}: {counts}"
    doubt = f"{counted(len(suspects), 'suspected mistake')} ({short_list(suspects, 3)})"
    return f"{opening}, but beside {printable(doubt)}: {counts}"


def overall_status(report: ReportData) -> str:
    """The worst mark. A pass beside a suspected mistake does not look like a clean one."""
    labels = {*map(status_label, report.gates), *(["WARN"] if report.suspected_mistakes else [])}
    return next(name for name in ("FAIL", "WARN", "UNDECIDED", "PASS") if name in labels)


def gate_sources(report: ReportData) -> str:
    """Where the gates came from, if not all were given directly."""
    files = list(dict.fromkeys(verdict.source for verdict in report.gates if verdict.source))
    some = "Gates" if all(verdict.source for verdict in report.gates) else "Some gates"
    return printable(f"{some} from {short_list(files)}") if files else ""


def gated_metrics(report: ReportData, by_class: bool) -> list[str]:
    """The overall or the per-class metrics that gates name, those of failed gates first."""
    checks = (check for verdict in report.gates_worst_first for check in verdict.checks)
    names = dict.fromkeys(_metric_of(c) for c in checks if (c.class_id is not None) == by_class)
    known = next(iter(report.classes), {}) if by_class else report.metrics
    return [name for name in names if name in known]


def failed_metrics(report: ReportData) -> set[tuple[str, ClassId]]:
    """Each metric and class that fails a gate on the whole data."""
    checks = (check for verdict in report.gates for check in verdict.checks if not check.slice)
    return {(_metric_of(check), check.class_id) for check in checks if check.status == "fail"}


def _metric_of(check: Check) -> str:
    return re.split(r"[\[. ]", check.subject, maxsplit=1)[0]


def unmet_checks(verdict: Verdict) -> list[Check]:
    """Failures before undecided ones, and the worst of each first. An undefined value is worst."""

    def order(check: Check) -> tuple[bool, float]:
        return check.status != "fail", -math.inf if check.shortfall is None else -check.shortfall

    return sorted((check for check in verdict.checks if check.status != "pass"), key=order)


def _status_counts(checks: list[Check]) -> str:
    statuses = [check.status for check in checks]
    words = {"fail": "failed", "undecided": "undecided"}
    return ", ".join(f"{statuses.count(s):,} {word}" for s, word in words.items() if s in statuses)


def _what_was_checked(verdict: Verdict) -> str:
    """'80 classes', '80 classes and their mean', or on slices '12 metrics'."""
    if any(check.slice for check in verdict.checks):
        return f"{len(verdict.checks):,} metrics"
    classes = sum(check.class_id is not None for check in verdict.checks)
    mean = " and their mean" if 0 < classes < len(verdict.checks) else ""
    return f"{classes or len(verdict.checks):,} classes{mean}"


def check_lines(verdict: Verdict, style: RenderOptions) -> list[str]:
    """What to show under a gate: its one check, or a count and the checks that it did not meet."""
    if len(verdict.checks) == 1:
        return [verdict.checks[0].message]
    checks = unmet_checks(verdict)
    if not checks:
        return [f"holds for all {_what_was_checked(verdict)}"]
    shown = checks if style.full else checks[:CHECKS_SHOWN]
    rest = checks[len(shown) :]
    more = [f"and {len(rest):,} more ({_status_counts(rest)}); --full shows all"] if rest else []
    return [
        f"of {_what_was_checked(verdict)}: {_status_counts(checks)}",
        *(check.message for check in shown),
        *more,
    ]
