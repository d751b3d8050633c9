"""A leaderboard and the spread of runs, as tables; and the sentence that a report leads with."""

from evalkit.errors import short_list
from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import TextTable, as_text_table, cell, printable
from evalkit.render.tables.statistics import span
from evalkit.report.data import (
    DEVIATION,
    Column,
    Leaderboard,
    ModelEntry,
    ReportData,
    defined,
    extremes,
)
from evalkit.report.statistics import Comparison

MODELS_SHOWN, RUNS_SHOWN, CLASSES_SHOWN, OTHER_METRICS = 12, 10, 6, 2


def conclusion(report: ReportData) -> str:
    """What a person wants to know of several models, several runs, or a change."""
    if report.leaderboard:
        return printable(_recommendation(report, report.leaderboard))
    sentences = [_mean(report)] if report.runs else []
    return printable(
        " ".join([*sentences, *([_change(report, report.comparison)] if report.comparison else [])])
    )


def _recommendation(report: ReportData, board: Leaderboard) -> str:
    leader = next(entry for entry in report.models if entry.name == board.leader)
    value = f"{board.rank_by.label} {cell(leader.value, board.rank_by)}"
    best = f"{board.rank_by.label} {cell(report.models[0].value, board.rank_by)}"
    passing = [entry.name for entry in report.models if entry.passed]
    if not passing:
        return f"No model passes the gates. The best is {report.models[0].name}, with {best}."
    if board.recommended is None or report.blocked:  # it was judged again since
        state = "fails" if report.blocked else "is not the best that passes"
        return (
            f"This is the report of {leader.name}, which {state} the gates given now. "
            "evalkit compare chooses again."
        )
    sentences = [f"Recommended: {leader.name}, with {value}."]
    if ahead := [
        e.name for e in report.models[: report.models.index(leader)] if e.value != leader.value
    ]:
        sentences.append(f"Better, but stopped by a gate: {short_list(ahead, 3)}.")
    if tied := [entry.name for entry in report.models if entry.standing == "tied"]:
        sentences.append(f"On this data it cannot be told apart from {short_list(tied, 4)}.")
    elif (
        not ahead
        and all(e.standing == "worse" for e in report.models if e is not leader)
        and len(report.models) > 1
    ):
        sentences.append("Its lead is more than noise.")
    return " ".join(sentences)


def _mean(report: ReportData) -> str:
    metric = report.declared[report.display.headline]
    mean, deviation = (cell(report.metrics[metric.name + end], metric) for end in ("", DEVIATION))
    ends = _range(report, metric, None)
    return (
        f"{metric.label} is {mean} over {len(report.runs)} runs, with standard deviation "
        f"{deviation}, from {ends}."
    )


def _change(report: ReportData, comparison: Comparison) -> str:
    declared, names = report.declared, {row["id"]: row["name"] for row in report.classes}
    metric = declared[report.display.headline]
    headline = next(
        (d for d in comparison.differences if (d.metric, d.class_id) == (metric.name, None)), None
    )
    sentences = [f"Against {comparison.baseline}:"]
    if headline:
        sentences.append(
            f"{metric.label} went from {cell(headline.baseline, metric)} to "
            f"{cell(headline.new, metric)}."
        )
    for verdict in ("worse", "better"):
        changed = [
            declared[d.metric].label if d.class_id is None else f"{d.metric}[{names[d.class_id]}]"
            for d in comparison.differences
            if d.verdict == verdict
        ]
        if changed:
            sentences.append(f"{verdict.capitalize()} beyond noise: {short_list(changed, 4)}.")
    is_tested = headline and headline.verdict and not report.blocked  # a gate's test is one-sided
    if is_tested and {d.verdict for d in comparison.differences} - {None} == {"inconclusive"}:
        sentences.append("No tested change is more than noise.")
    return " ".join(sentences)


def choice_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    if report.runs and not report.leaderboard:
        return [
            _metric_spread(report, style),
            _each_run(report, style),
            _class_spread(report, style),
        ]
    if not report.leaderboard:
        return []
    winners = [
        as_text_table(t, None if style.full else t.lead)
        for t in report.tables
        if t.role == "choice"
    ]
    return [_leaderboard(report, report.leaderboard, style), *winners]


def _leaderboard(report: ReportData, board: Leaderboard, style: RenderOptions) -> TextTable:
    metric, declared = board.rank_by, report.declared
    usual = [declared[name] for name in report.display.compared if name != metric.name]
    others = [cost for cost in board.costs if cost.name != metric.name] or usual[
        : None if style.full else OTHER_METRICS
    ]
    shown = [
        (place, entry)
        for place, entry in enumerate(report.models, 1)
        if style.full or place <= MODELS_SHOWN or entry.name == board.leader
    ]
    gated = bool(report.gates) or not all(entry.passed for entry in report.models)
    has_fronts = any(entry.pareto for entry in report.models)

    def row(place: int, entry: ModelEntry) -> list[str]:
        marks = {
            name: "*" if name in entry.pareto else " " if has_fronts else ""
            for name in (c.name for c in others)
        }
        return [
            printable(f"{place}. {entry.name}"),
            cell(entry.value, metric),
            span(*entry.interval, metric) if entry.interval else "",
            *(cell(entry.metrics.get(c.name), c) + marks[c.name] for c in others),
            entry.standing or "",
            ("pass" if entry.passed else "FAIL") if gated else "",
        ]

    header = [
        "Model",
        printable(metric.label),
        "95% interval",
        *(c.label for c in others),
        "Test",
        "Gates",
    ]
    rows = [row(*pair) for pair in shown]
    used = [n for n in range(len(header)) if any(cells[n] for cells in rows)]
    notes = (
        [f"{len(shown)} of {len(report.models):,}; --full shows all."]
        if len(shown) < len(report.models)
        else []
    )
    if any(entry.standing for entry in report.models):
        notes.append(f"Tests are against {board.leader}, and allow for all pairs of models.")
    elif report.fingerprint.truth:
        notes.append("No paired tests were made, so a small lead may be noise.")
    if has_fronts:
        notes.append(
            "* is on the Pareto front: no other model is both better and cheaper by this cost."
        )
    failed = [entry for _, entry in shown if entry.failures and entry.name != board.leader]
    notes += [
        f"{entry.name}: {entry.failures[0]}." for entry in failed[: None if style.full else 2]
    ]
    return TextTable(
        "Leaderboard",
        [header[n] for n in used],
        [[cells[n] for n in used] for cells in rows],
        1,
        caption=printable(" ".join(notes)),
    )


def _range(report: ReportData, metric: Column, row: int | None) -> str:
    low, high = map(defined, extremes(report.runs, metric.name, row))
    return span(low, high, metric)


def _spread_cells(report: ReportData, metric: Column, row: int | None) -> list[str]:
    values = report.metrics if row is None else report.classes[row]
    return [
        cell(values[metric.name], metric),
        cell(values[metric.name + DEVIATION], metric),
        _range(report, metric, row),
    ]


def _metric_spread(report: ReportData, style: RenderOptions) -> TextTable:
    every = [name for name in report.metrics if name + DEVIATION in report.metrics]
    metrics = [report.declared[name] for name in (every if style.full else report.display.compared)]
    rows = [
        [m.label, *_spread_cells(report, m, None)]
        for m in metrics
        if report.metrics[m.name] is not None
    ]
    return TextTable("Over the runs", ["Metric", "Mean", "Std", "Range"], rows, 1)


def _each_run(report: ReportData, style: RenderOptions) -> TextTable:
    metrics, noun = (
        [report.declared[name] for name in report.display.compared[:4]],
        report.sample_noun,
    )
    runs = (
        report.runs
        if style.full
        else sorted(report.runs, key=lambda run: not run.outlying)[:RUNS_SHOWN]
    )
    rows = [
        [
            printable(run.name) + (" (outlier)" if run.outlying else ""),
            f"{run.counts.get(noun, 0):,}",
            *(cell(run.metrics.get(m.name), m) for m in metrics),
        ]
        for run in report.runs
        if run in runs
    ]
    caption = (
        f"{len(rows)} of {len(report.runs):,}; --full shows all."
        if len(rows) < len(report.runs)
        else ""
    )
    return TextTable(
        "Each run",
        ["Run", noun.capitalize(), *(m.label for m in metrics)],
        rows,
        1,
        caption=caption,
    )


def least_stable(report: ReportData, metric: Column) -> list[int]:
    """The rows of the classes with ground truth, by their deviation between runs."""
    rows = (n for n, row in enumerate(report.classes) if row["support"])
    return sorted(rows, key=lambda n: -(report.classes[n][metric.name + DEVIATION] or 0))


def _class_spread(report: ReportData, style: RenderOptions) -> TextTable:
    metric = report.declared[report.display.weakest_by or "support"]
    every = least_stable(report, metric)
    shown = every if style.full else every[:CLASSES_SHOWN]
    rows = [
        [printable(report.classes[n]["name"]), *_spread_cells(report, metric, n)] for n in shown
    ]
    caption = f"{len(rows)} of {len(every):,}; --full shows all." if len(rows) < len(every) else ""
    return TextTable(
        f"{metric.label} by class, the least stable first",
        ["Class", "Mean", "Std", "Range"],
        rows,
        1,
        caption=caption,
        classes=[[report.classes[n]["id"]] for n in shown],
    )
