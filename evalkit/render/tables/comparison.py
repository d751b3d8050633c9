"""The tables that compare a model with its baseline."""

from evalkit.errors import counted
from evalkit.render.options import RenderOptions
from evalkit.render.tables.classes import MOST_ROWS, WEAKEST_SHOWN
from evalkit.render.tables.metrics import cell, printable, signed, span
from evalkit.render.tables.text_table import TextTable, without_empty_columns
from evalkit.render.tables.verdicts import gated_metrics
from evalkit.report.data import Column, ReportData
from evalkit.report.statistics import Comparison, Difference, Flips

CLASS_METRICS_SHOWN = 2
REASONS_SHOWN = 6
WORSE_FLIPS_SHOWN = 8
BETTER_FLIPS_SHOWN = 4
BRIEF_CLASSES = 6
BRIEF_FLIPS = 3


def comparison_tables(
    report: ReportData, style: RenderOptions, brief: bool = False
) -> list[TextTable]:
    """The changes overall, in each class, and in single samples.

    With `brief`, they have few enough rows for one screen.
    """
    comparison = report.comparison
    if not comparison:
        return []
    tables = [_overall_table(report, comparison, style)]
    for name in _shown_class_metrics(report, comparison, style, brief):
        tables.append(_class_table(report, comparison, report.declared[name], style, brief))
    if comparison.flips:
        tables.append(_flips_table(comparison.flips, style, brief))
    return tables


def compared_by_class(report: ReportData, comparison: Comparison) -> list[str]:
    """The per-class metrics of the comparison, those that gates name first."""
    names = dict.fromkeys(
        entry.metric for entry in comparison.differences if entry.class_id is not None
    )
    gated = [name for name in gated_metrics(report, by_class=True) if name in names]
    return list(dict.fromkeys([*gated, *names]))


def worst_first(differences: list[Difference], metric: Column) -> list[Difference]:
    """The differences that are worse beyond noise, then the others; each the largest loss first."""

    def order(entry: Difference) -> tuple[bool, float]:
        return entry.verdict != "worse", metric.sign * (entry.difference or 0)

    return sorted(differences, key=order)


def _overall_table(report: ReportData, comparison: Comparison, style: RenderOptions) -> TextTable:
    declared = report.declared
    main_metrics = set(report.display.compared)
    main_metrics.update(check.subject for verdict in report.gates for check in verdict.checks)

    differences = []
    labels = []
    for entry in comparison.differences:
        is_wanted = style.full or entry.test or entry.metric in main_metrics
        has_value = entry.new is not None or entry.baseline is not None
        if entry.class_id is not None or not is_wanted or not has_value:
            continue
        label = declared[entry.metric].label
        if entry.test or label not in labels:  # at beta 1, F-beta only repeats F1
            differences.append(entry)
            labels.append(label)

    title = f"Against {printable(comparison.baseline)}"
    table = _difference_table(title, "Metric", labels, differences, declared)
    if not comparison.paired and report.fingerprint.truth:
        table.caption = (
            "To tell change from noise, give the earlier model's predictions as --baseline."
        )
    return table


def _shown_class_metrics(
    report: ReportData, comparison: Comparison, style: RenderOptions, brief: bool
) -> list[str]:
    """The per-class metrics that get a table. Tested ones are preferred."""
    names = compared_by_class(report, comparison)
    if style.full:
        return names
    tested = [name for name in names if any(entry.test for entry in comparison.by_class(name))]
    if not tested:
        return names[:1]
    if not brief:
        return tested[:CLASS_METRICS_SHOWN]
    for name in tested:
        if any(entry.verdict == "worse" for entry in comparison.by_class(name)):
            return [name]
    return tested[:1]


def _class_table(
    report: ReportData, comparison: Comparison, metric: Column, style: RenderOptions, brief: bool
) -> TextTable:
    differences = worst_first(comparison.by_class(metric.name), metric)
    most_rows = BRIEF_CLASSES if brief else MOST_ROWS
    caption = ""
    if len(differences) > most_rows and not style.full:
        shown = BRIEF_CLASSES if brief else WEAKEST_SHOWN
        caption = f"The {shown} worst changes of {len(differences):,}; --full shows all."
        differences = differences[:shown]

    class_names = report.class_names
    labels = [printable(class_names[entry.class_id]) for entry in differences]
    title = f"{metric.label} by class, against the baseline"
    table = _difference_table(title, "Class", labels, differences, report.declared)
    table.caption = f"{caption} {table.caption}".strip()
    table.classes = [[entry.class_id] for entry in differences]
    return table


def _difference_table(
    title: str,
    first_heading: str,
    labels: list[str],
    differences: list[Difference],
    declared: dict[str, Column],
) -> TextTable:
    header = [first_heading, "Baseline", "New", "Change", "95% interval", "Support", "Verdict"]
    rows = []
    reasons = []
    for label, entry in zip(labels, differences, strict=True):
        rows.append([label, *_difference_cells(entry, declared[entry.metric])])
        if entry.reason:
            reasons.append(f"{label}: {entry.reason}")
    header, rows = without_empty_columns(header, rows)
    return TextTable(title, header, rows, text_columns=1, caption=_footnote(reasons), tight=True)


def _difference_cells(entry: Difference, metric: Column) -> list[str]:
    interval = ""
    if entry.test:
        interval = span(entry.test.lower, entry.test.upper, metric, with_sign=True)
    support = "" if entry.support is None else f"{entry.support:,}"
    verdict: str = entry.verdict or ""
    if entry.reason:
        verdict += "*"
    return [
        cell(entry.baseline, metric),
        cell(entry.new, metric),
        signed(entry.difference, metric),
        interval,
        support,
        verdict,
    ]


def _footnote(reasons: list[str]) -> str:
    """Why the verdicts with a star are inconclusive."""
    if not reasons:
        return ""
    shown = reasons[:REASONS_SHOWN]
    if len(reasons) > REASONS_SHOWN:
        shown.append(f"{len(reasons) - REASONS_SHOWN:,} more, see the JSON report")
    return printable(f"* Its interval excludes zero, yet for {'; for '.join(shown)}.")


def _flips_table(flips: Flips, style: RenderOptions, brief: bool) -> TextTable:
    if style.full:
        shown = {"worse": flips.worse, "better": flips.better}
    elif brief:
        shown = {"worse": flips.worse[:BRIEF_FLIPS]}
    else:
        shown = {
            "worse": flips.worse[:WORSE_FLIPS_SHOWN],
            "better": flips.better[:BETTER_FLIPS_SHOWN],
        }
    rows = [
        [printable(flip.sample), printable(flip.baseline), printable(flip.new), direction]
        for direction, listed in shown.items()
        for flip in listed
    ]

    caption = ""
    if len(rows) < flips.worse_count + flips.better_count:
        caption = f"{len(rows):,} of them are kept." if style.full else "-o report.json lists more."
    title = f"{counted(flips.worse_count, flips.noun)} got worse, and {flips.better_count:,} better"
    header = [flips.noun.capitalize(), "Baseline", "New", "Change"]
    return TextTable(title, header, rows, text_columns=len(header), caption=caption)
