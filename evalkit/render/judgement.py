"""Intervals, the comparison and the gates, as grids and lines."""

import math

from evalkit.core.errors import counted, listing
from evalkit.core.report import Metric, Report
from evalkit.core.verdicts import Check, Difference, Flips, Verdict
from evalkit.render.grids import (
    MOST_CLASSES,
    UNDEFINED,
    WEAKEST_SHOWN,
    Grid,
    Style,
    cell,
    printable,
    shown_classes,
)

CHECKS_SHOWN = 10
FLIPS_SHOWN = 8


def mark(verdict: Verdict) -> str:
    return (
        "WARN" if verdict.status == "fail" and verdict.level == "warn" else verdict.status.upper()
    )


def headline(report: Report) -> str:
    marks = [mark(verdict) for verdict in report.gates]
    words = {"FAIL": "failed", "WARN": "warned", "UNDECIDED": "undecided", "PASS": "passed"}
    tally = ", ".join(f"{marks.count(key)} {word}" for key, word in words.items() if key in marks)
    opening = (
        "Gates failed"
        if "FAIL" in marks
        else "Gates passed"
        if set(marks) == {"PASS"}
        else "No gate failed"
    )
    if "FAIL" in marks or not (suspects := report.suspected_mistakes):
        return f"{opening}: {tally}"
    doubt = f"{counted(len(suspects), 'suspected mistake')} ({listing(suspects, 3)})"
    return f"{opening}, but beside {printable(doubt)}: {tally}"


def tone(report: Report) -> str:
    """The worst mark. A pass beside a suspected mistake does not look like a clean one."""
    marks = {*map(mark, report.gates), *(["WARN"] if report.suspected_mistakes else [])}
    return next(name for name in ("FAIL", "WARN", "UNDECIDED", "PASS") if name in marks)


def sources(report: Report) -> str:
    """Where the gates came from, if not all were given directly."""
    files = list(dict.fromkeys(verdict.source for verdict in report.gates if verdict.source))
    some = "Gates" if all(verdict.source for verdict in report.gates) else "Some gates"
    return printable(f"{some} from {listing(files)}") if files else ""


def unmet(verdict: Verdict) -> list[Check]:
    """Failures before undecided ones, and the worst of each first. An undefined value is worst."""

    def order(check: Check) -> tuple[bool, float]:
        return check.status != "fail", -math.inf if check.shortfall is None else -check.shortfall

    return sorted((check for check in verdict.checks if check.status != "pass"), key=order)


def _tally(checks: list[Check]) -> str:
    statuses = [check.status for check in checks]
    words = {"fail": "failed", "undecided": "undecided"}
    return ", ".join(f"{statuses.count(s):,} {word}" for s, word in words.items() if s in statuses)


def details(verdict: Verdict, style: Style) -> list[str]:
    checks, count = unmet(verdict), len(verdict.checks)
    if count == 1:
        return [verdict.checks[0].message]
    noun = "figures" if verdict.checks[0].slice else "classes"
    if not checks:
        return [f"holds for all {count:,} {noun}"]
    shown = checks if style.full else checks[:CHECKS_SHOWN]
    rest = checks[len(shown) :]
    more = [f"and {len(rest):,} more ({_tally(rest)}); --full shows all"] if rest else []
    return [f"of {count:,} {noun}: {_tally(checks)}", *(check.message for check in shown), *more]


def _span(lower: float | None, upper: float | None, metric: Metric, with_sign: bool = False) -> str:
    if lower is None or upper is None:
        return UNDEFINED
    return " to ".join(
        signed(end, metric) if with_sign else cell(end, metric) for end in (lower, upper)
    )


def signed(value: float | None, metric: Metric) -> str:
    if value is None:
        return UNDEFINED
    return ("-" if value < 0 else "+" if value else "") + cell(abs(value), metric)


def interval_grids(report: Report, style: Style) -> list[Grid]:
    declared = report.declared
    spans = {
        (i.metric, i.class_id): _span(i.lower, i.upper, declared[i.metric])
        for i in report.intervals
    }
    rows = [
        [
            declared[i.metric].label,
            cell(report.metrics[i.metric], declared[i.metric]),
            spans[i.metric, None],
            i.method,
        ]
        for i in report.intervals
        if i.class_id is None
    ]
    grids = [Grid("95% intervals", ["Metric", "Value", "Interval", "Method"], rows, 1)]
    names = list(dict.fromkeys(name for name, class_id in spans if class_id is not None))
    rows = [
        [printable(row["name"]), *(spans.get((name, row["id"]), "") for name in names)]
        for row in shown_classes(report, style)[0]
    ]
    header = ["Class", *(declared[name].label for name in names)]
    grids.append(Grid("95% intervals by class", header, [row for row in rows if any(row[1:])], 1))
    return [grid for grid in grids if grid.rows]


def comparison_grids(report: Report, style: Style) -> list[Grid]:
    if not (comparison := report.comparison):
        return []
    declared = report.declared
    names = {row["id"]: row["name"] for row in report.classes}
    usual = {*report.display.compared, *(c.subject for v in report.gates for c in v.checks)}
    overall = [
        d
        for d in comparison.differences
        if d.class_id is None and (style.full or d.test or d.metric in usual)
    ]
    overall = [d for d in overall if d.new is not None or d.baseline is not None]
    labels = [declared[d.metric].label for d in overall]
    grids = [
        _differences(
            f"Against {printable(comparison.baseline)}", "Metric", labels, overall, declared
        )
    ]
    if not comparison.paired and report.fingerprint.truth:
        grids[
            0
        ].caption = "To tell change from noise, give the earlier model's predictions as --baseline."
    by_class = [d for d in comparison.differences if d.class_id is not None]
    tested = list(dict.fromkeys(d.metric for d in by_class if d.test))
    in_order = list(dict.fromkeys(d.metric for d in by_class))
    for name in in_order if style.full else tested[:2] or in_order[:1]:
        rows, caption = [d for d in by_class if d.metric == name], ""
        if len(rows) > MOST_CLASSES and not style.full:
            sign = -1 if declared[name].better == "lower" else 1
            rows.sort(key=lambda d: (d.verdict != "worse", sign * (d.difference or 0)))
            rows, caption = (
                rows[:WEAKEST_SHOWN],
                f"The {WEAKEST_SHOWN} worst changes of {len(rows):,}; --full shows all.",
            )
        labels = [printable(names[d.class_id]) for d in rows]
        grids.append(
            _differences(
                f"{declared[name].label} by class, against the baseline",
                "Class",
                labels,
                rows,
                declared,
            )
        )
        grids[-1].caption = f"{caption} {grids[-1].caption}".strip()
    return [*grids, *([_flips(comparison.flips)] if comparison.flips else [])]


def _differences(
    title: str,
    noun: str,
    labels: list[str],
    differences: list[Difference],
    declared: dict[str, Metric],
) -> Grid:
    header = [noun, "Baseline", "New", "Change", "95% interval", "Support", "Verdict"]
    rows = []
    for label, d in zip(labels, differences, strict=True):
        metric = declared[d.metric]
        span = _span(d.test.lower, d.test.upper, metric, with_sign=True) if d.test else ""
        support = "" if d.support is None else f"{d.support:,}"
        rows.append(
            [
                label,
                cell(d.baseline, metric),
                cell(d.new, metric),
                signed(d.difference, metric),
                span,
                support,
                (d.verdict or "") + ("*" if d.reason else ""),
            ]
        )
    used = [n for n in range(len(header)) if any(row[n] for row in rows)]
    reasons = [
        f"{label}: {d.reason}" for label, d in zip(labels, differences, strict=True) if d.reason
    ]
    caption = f"* Its interval excludes zero, yet for {'; for '.join(reasons)}." if reasons else ""
    cells = [[row[n] for n in used] for row in rows]
    return Grid(title, [header[n] for n in used], cells, 1, caption=printable(caption), tight=True)


def _flips(flips: Flips) -> Grid:
    title = f"{counted(flips.worse_count, flips.noun)} got worse, and {flips.better_count:,} better"
    shown = [("worse", flip) for flip in flips.worse[:FLIPS_SHOWN]]
    shown += [("better", flip) for flip in flips.better[: FLIPS_SHOWN // 2]]
    rows = [[*map(printable, (flip.sample, flip.baseline, flip.new)), way] for way, flip in shown]
    caption = (
        "-o report.json lists more." if len(rows) < flips.worse_count + flips.better_count else ""
    )
    return Grid(
        title, [flips.noun.capitalize(), "Baseline", "New", "Change"], rows, 4, caption=caption
    )
