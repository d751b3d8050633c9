"""Confidence intervals and the comparison with a baseline, as tables."""

from evalkit.errors import counted
from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import (
    MOST_CLASSES,
    UNDEFINED,
    WEAKEST_SHOWN,
    TextTable,
    cell,
    printable,
    shown_classes,
)
from evalkit.render.tables.verdicts import gated_metrics
from evalkit.report.data import Column, ReportData
from evalkit.report.statistics import Difference, Flips

FLIPS_SHOWN, BRIEF_ROWS, REASONS_SHOWN = 8, 6, 6


def span(lower: float | None, upper: float | None, metric: Column, with_sign: bool = False) -> str:
    if lower is None or upper is None:
        return UNDEFINED
    return " to ".join(
        signed(end, metric) if with_sign else cell(end, metric) for end in (lower, upper)
    )


def signed(value: float | None, metric: Column) -> str:
    if value is None:
        return UNDEFINED
    return ("-" if value < 0 else "+" if value else "") + cell(abs(value), metric)


def interval_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    declared = report.declared
    spans = {
        (i.metric, i.class_id): span(i.lower, i.upper, declared[i.metric]) for i in report.intervals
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
    grids = [TextTable("95% intervals", ["Metric", "Value", "Interval", "Method"], rows, 1)]
    names = list(dict.fromkeys(name for name, class_id in spans if class_id is not None))
    shown = [
        r for r in shown_classes(report, style)[0] if any((n, r["id"]) in spans for n in names)
    ]
    rows = [[printable(r["name"]), *(spans.get((n, r["id"]), "") for n in names)] for r in shown]
    header = ["Class", *(declared[name].label for name in names)]
    classes = [[row["id"]] for row in shown]
    grids.append(TextTable("95% intervals by class", header, rows, 1, classes=classes))
    return [grid for grid in grids if grid.rows]


def comparison_tables(
    report: ReportData, style: RenderOptions, brief: bool = False
) -> list[TextTable]:
    """With `brief`, few enough rows for one screen."""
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
    by_label = {declared[d.metric].label: d for d in reversed(overall)}  # at beta 1, F-beta is F1
    overall = [d for d in overall if d.test or by_label[declared[d.metric].label] is d]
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
    in_order = compared_by_class(report)
    tested = [name for name in in_order if any(d.test for d in by_class if d.metric == name)]
    most, shown = (BRIEF_ROWS, BRIEF_ROWS) if brief else (MOST_CLASSES, WEAKEST_SHOWN)
    regressed = [
        name for name in tested if any(d.verdict == "worse" for d in by_class if d.metric == name)
    ]
    tested = (regressed or tested)[:1] if brief else tested[:2]
    for name in in_order if style.full else tested or in_order[:1]:
        rows, caption = [d for d in by_class if d.metric == name], ""
        rows = worst_first(rows, declared[name])
        if len(rows) > most and not style.full:
            rows, caption = (
                rows[:shown],
                f"The {shown} worst changes of {len(rows):,}; --full shows all.",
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
        grids[-1].classes = [[d.class_id] for d in rows]
    return [*grids, *([_flips(comparison.flips, brief, style.full)] if comparison.flips else [])]


def compared_by_class(report: ReportData) -> list[str]:
    """The per-class metrics of the comparison, those that gates name first."""
    differences = report.comparison.differences if report.comparison else []
    names = dict.fromkeys(d.metric for d in differences if d.class_id is not None)
    gated = [name for name in gated_metrics(report, by_class=True) if name in names]
    return list(dict.fromkeys([*gated, *names]))


def worst_first(differences: list[Difference], metric: Column) -> list[Difference]:
    sign = -1 if metric.better == "lower" else 1
    return sorted(differences, key=lambda d: (d.verdict != "worse", sign * (d.difference or 0)))


def _differences(
    title: str,
    noun: str,
    labels: list[str],
    differences: list[Difference],
    declared: dict[str, Column],
) -> TextTable:
    header = [noun, "Baseline", "New", "Change", "95% interval", "Support", "Verdict"]
    rows = []
    for label, d in zip(labels, differences, strict=True):
        metric = declared[d.metric]
        interval = span(d.test.lower, d.test.upper, metric, with_sign=True) if d.test else ""
        support = "" if d.support is None else f"{d.support:,}"
        rows.append(
            [
                label,
                cell(d.baseline, metric),
                cell(d.new, metric),
                signed(d.difference, metric),
                interval,
                support,
                (d.verdict or "") + ("*" if d.reason else ""),
            ]
        )
    used = [n for n in range(len(header)) if any(row[n] for row in rows)]
    reasons = [
        f"{label}: {d.reason}" for label, d in zip(labels, differences, strict=True) if d.reason
    ]
    if len(reasons) > REASONS_SHOWN:
        reasons[REASONS_SHOWN:] = [f"{len(reasons) - REASONS_SHOWN:,} more, see the JSON report"]
    caption = f"* Its interval excludes zero, yet for {'; for '.join(reasons)}." if reasons else ""
    cells = [[row[n] for n in used] for row in rows]
    return TextTable(
        title, [header[n] for n in used], cells, 1, caption=printable(caption), tight=True
    )


def _flips(flips: Flips, brief: bool, full: bool) -> TextTable:
    title = f"{counted(flips.worse_count, flips.noun)} got worse, and {flips.better_count:,} better"
    worse, better = (None, None) if full else (3, 0) if brief else (FLIPS_SHOWN, FLIPS_SHOWN // 2)
    shown = [("worse", flip) for flip in flips.worse[:worse]]
    shown += [("better", flip) for flip in flips.better[:better]]
    rows = [[*map(printable, (flip.sample, flip.baseline, flip.new)), way] for way, flip in shown]
    caption = ""
    if len(rows) < flips.worse_count + flips.better_count:
        caption = f"{len(rows):,} of them are kept." if full else "-o report.json lists more."
    return TextTable(
        title, [flips.noun.capitalize(), "Baseline", "New", "Change"], rows, 4, caption=caption
    )
