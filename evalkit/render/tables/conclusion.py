"""The sentences that lead a report of several models, of several runs, or of a change."""

from evalkit.errors import short_list
from evalkit.render.tables.metrics import cell, printable
from evalkit.render.tables.runs import range_over_runs
from evalkit.report.data import DEVIATION, Leaderboard, ModelEntry, ReportData
from evalkit.report.statistics import Comparison


def conclusion(report: ReportData) -> str:
    """Which model to take, how much the runs vary, or what changed. It is "" for a plain report."""
    if report.leaderboard:
        return printable(_recommendation(report, report.leaderboard))
    sentences = []
    if report.runs:
        sentences.append(_mean_over_runs(report))
    if report.comparison:
        sentences += _change(report, report.comparison)
    return printable(" ".join(sentences))


def _recommendation(report: ReportData, board: Leaderboard) -> str:
    def result(entry: ModelEntry) -> str:
        return f"{entry.name}, with {board.rank_by.label} {cell(entry.value, board.rank_by)}"

    models = report.models
    if not any(entry.passed for entry in models):
        return f"No model passes the gates. The best is {result(models[0])}."

    leader = next(entry for entry in models if entry.name == board.leader)
    if board.recommended is None or report.blocked:  # a saved report, judged by other gates
        state = "fails" if report.blocked else "is not the best that passes"
        return (
            f"This is the report of {leader.name}, which {state} the gates given now. "
            "evalkit compare chooses again."
        )

    ranked_above = models[: models.index(leader)]
    better = [entry.name for entry in ranked_above if entry.value != leader.value]
    tied = [entry.name for entry in models if entry.standing == "tied"]
    rivals = [entry for entry in models if entry is not leader]
    sentences = [f"Recommended: {result(leader)}."]
    if better:
        sentences.append(f"Better, but stopped by a gate: {short_list(better, 3)}.")
    if tied:
        sentences.append(f"On this data it cannot be told apart from {short_list(tied, 4)}.")
    elif rivals and not better and all(entry.standing == "worse" for entry in rivals):
        sentences.append("Its lead is more than noise.")
    return " ".join(sentences)


def _mean_over_runs(report: ReportData) -> str:
    metric = report.declared[report.display.headline]
    mean = cell(report.metrics[metric.name], metric)
    deviation = cell(report.metrics[metric.name + DEVIATION], metric)
    return (
        f"{metric.label} is {mean} over {len(report.runs)} runs, with standard deviation "
        f"{deviation}, from {range_over_runs(report, metric)}."
    )


def _change(report: ReportData, comparison: Comparison) -> list[str]:
    metric = report.declared[report.display.headline]
    headline = comparison.overall(metric.name)
    sentences = [f"Against {comparison.baseline}:"]
    if headline:
        before = cell(headline.baseline, metric)
        after = cell(headline.new, metric)
        sentences.append(f"{metric.label} went from {before} to {after}.")

    for verdict in ("worse", "better"):
        changed = _metrics_with_verdict(report, comparison, verdict)
        if changed:
            sentences.append(f"{verdict.capitalize()} beyond noise: {short_list(changed, 4)}.")

    verdicts = {entry.verdict for entry in comparison.differences if entry.verdict}
    is_tested = headline is not None and headline.verdict is not None
    # A gate's test is one-sided, so it can fail on a change that is inconclusive here.
    if is_tested and verdicts == {"inconclusive"} and not report.blocked:
        sentences.append("No tested change is more than noise.")
    return sentences


def _metrics_with_verdict(report: ReportData, comparison: Comparison, verdict: str) -> list[str]:
    declared = report.declared
    class_names = report.class_names
    names = []
    for entry in comparison.differences:
        if entry.verdict != verdict:
            continue
        if entry.class_id is None:
            names.append(declared[entry.metric].label)
        else:
            names.append(f"{entry.metric}[{class_names[entry.class_id]}]")
    return names
