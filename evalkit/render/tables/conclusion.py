"""The sentences that lead a report of several models, of several runs, or of a change."""

from evalkit.errors import short_list
from evalkit.render.tables.metrics import cell, printable, signed
from evalkit.render.tables.runs import range_over_runs
from evalkit.render.tables.verdicts import failed_metrics
from evalkit.report.data import DEVIATION, Leaderboard, ModelEntry, ReportData
from evalkit.report.statistics import ClassId, Comparison, Difference

CLASSES_NAMED = 4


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
    rivals = [entry for entry in models if entry is not leader]
    tied = [
        entry.name for entry in rivals if entry.standing == "tied" or entry.value == leader.value
    ]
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

    sentences += _overall_changes(report, comparison, "worse")
    sentences += _regressed_classes(report, comparison)
    sentences += _overall_changes(report, comparison, "better")
    improved = [entry for entry in comparison.differences if entry.verdict == "better"]
    sentences += _class_changes(report, "Classes that got better", improved)

    verdicts = {entry.verdict for entry in comparison.differences if entry.verdict}
    is_tested = headline is not None and headline.verdict is not None
    # A gate's test is one-sided, so it can fail on a change that is inconclusive here.
    if is_tested and verdicts == {"inconclusive"} and not report.blocked:
        sentences.append("No tested change is more than noise.")
    return sentences


def _overall_changes(report: ReportData, comparison: Comparison, verdict: str) -> list[str]:
    """The sentence that names the overall metrics with this verdict, if there are any."""
    labels = [
        report.declared[entry.metric].label
        for entry in comparison.differences
        if entry.verdict == verdict and entry.class_id is None
    ]
    if not labels:
        return []
    return [f"{verdict.capitalize()} beyond noise: {short_list(labels, 4)}."]


def _regressed_classes(report: ReportData, comparison: Comparison) -> list[str]:
    """Name the classes that are worse beyond noise, or that dropped and fail a gate.

    Without paired tests, name those that dropped most.
    """
    declared = report.declared
    failed = failed_metrics(report)
    drops = [
        entry
        for entry in comparison.differences
        if entry.class_id is not None
        and declared[entry.metric].better
        and declared[entry.metric].sign * (entry.difference or 0) < 0
    ]
    regressed = [
        entry
        for entry in drops
        if entry.verdict == "worse" or (entry.metric, entry.class_id) in failed
    ]
    if regressed or any(entry.test for entry in comparison.differences):
        return _class_changes(report, "Classes that got worse", regressed)
    return _class_changes(report, "Classes that dropped, perhaps by chance", drops)


def _class_changes(report: ReportData, subject: str, differences: list[Difference]) -> list[str]:
    """A sentence that names each changed class once, by the main metric if that changed."""
    declared = report.declared
    class_names = report.class_names

    def size(entry: Difference) -> tuple[bool, float]:
        return entry.metric == report.display.weakest_by, abs(entry.difference or 0)

    phrases: dict[ClassId, str] = {}
    for entry in sorted(differences, key=size, reverse=True):
        if entry.class_id is not None:
            metric = declared[entry.metric]
            change = f"{metric.label} {signed(entry.difference, metric)}"
            phrases.setdefault(entry.class_id, f"{class_names[entry.class_id]} ({change})")
    if not phrases:
        return []
    return [f"{subject}: {short_list(list(phrases.values()), CLASSES_NAMED)}."]
