"""First gates for a model, with limits a little beyond its present values."""

from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import NamedTuple

from evalkit.analysis.metric_ref import with_truth
from evalkit.errors import rounded
from evalkit.report.data import Column, ReportData
from evalkit.report.statistics import Level

# The room that a limit leaves, as a share of the value. A fraction gets at most the points below.
ROOM = Decimal("0.1")
ROOM_FOR_TIMES = Decimal("0.25")
POINTS = Decimal("0.02")
POINTS_FOR_CLASSES = Decimal("0.05")  # a class has fewer samples, and so more noise
POINTS_AGAINST_BASELINE = Decimal("0.01")
DIGITS = 2  # significant ones, of a limit


class Proposal(NamedTuple):
    """A gate, with a few words on where its limit comes from."""

    gate: str
    level: Level
    comment: str = ""


def propose_gates(report: ReportData) -> Iterator[Proposal]:
    """Gates on the headline metric and on the weakest class. Some may not fit the data."""
    declared = report.declared
    for name in _main_metrics(report):
        yield from _overall_gates(declared[name], report)
    if report.display.weakest_by:
        yield from _class_gates(declared[report.display.weakest_by], report)


def _main_metrics(report: ReportData) -> list[str]:
    display = report.display
    if not display.has_headline:
        return list(report.metrics)
    declared = report.declared
    if not declared[display.headline].depends_on_machine:
        return [display.headline]
    # A gate on time only warns, so others must guard the model.
    others = [name for name in display.compared if not declared[name].depends_on_machine]
    return [display.headline, *others]


def _overall_gates(metric: Column, report: ReportData) -> Iterator[Proposal]:
    value = report.metrics.get(metric.name)
    if value is None or not metric.better:
        return
    gate = f"{metric.name} {_limit(metric, value, POINTS)}"
    now = f"now {_shown(metric, value)}"
    if report.fingerprint.hardware and metric.unit == "measure":  # unlike what is counted
        yield Proposal(gate, "warn", f"{now}; another machine or device may measure otherwise")
        return
    yield Proposal(gate, "fail", now)
    if metric.unit == "fraction":
        limit = _against_baseline(metric, POINTS_AGAINST_BASELINE)
        yield Proposal(f"{metric.name} {limit}", "fail")


def _class_gates(metric: Column, report: ReportData) -> Iterator[Proposal]:
    rows = [
        report.classes[ref.row] for ref in with_truth(report, metric.name) if ref.row is not None
    ]
    rows = [row for row in rows if row[metric.name] is not None]
    if len(rows) < 2 or not metric.better:
        return
    weakest = min(rows, key=lambda row: metric.sign * row[metric.name])
    value = weakest[metric.name]
    comment = f"every class; the weakest is now {weakest['name']}, with {_shown(metric, value)}"
    yield Proposal(f"{metric.name}[*] {_limit(metric, value, POINTS_FOR_CLASSES)}", "fail", comment)
    if metric.unit == "fraction":
        limit = _against_baseline(metric, POINTS_FOR_CLASSES)
        yield Proposal(
            f"{metric.name}[*] {limit}", "warn", "it only warns: small classes are noisy"
        )


def _limit(metric: Column, value: float, most_points: Decimal) -> str:
    """An operator and a round limit that the value meets with some room, such as ">= 0.47"."""
    exact = Decimal(repr(value))
    room = abs(exact) * (ROOM_FOR_TIMES if metric.depends_on_machine else ROOM)
    if metric.unit == "fraction":
        room = min(room, most_points)
    limit = exact - metric.sign * room
    last_digit = Decimal(1).scaleb(limit.adjusted() - DIGITS + 1)
    if metric.better == "higher":
        return f">= {limit.quantize(last_digit, ROUND_FLOOR).normalize():f}"
    return f"<= {limit.quantize(last_digit, ROUND_CEILING).normalize():f}"


def _against_baseline(metric: Column, points: Decimal) -> str:
    if metric.better == "higher":
        return f">= baseline - {points}"
    return f"<= baseline + {points}"


def _shown(metric: Column, value: float) -> str:
    if metric.unit == "fraction":
        return rounded(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
