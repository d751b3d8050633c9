"""What models cost in time and size, and which of them are worth their cost."""

from collections.abc import Collection

from msgspec.structs import replace

from evalkit.analysis.choice.leaderboard import merit
from evalkit.report.data import Column, ModelEntry, ReportData


def shown_costs(reports: Collection[ReportData]) -> list[Column]:
    """One metric for each cost that the reports declare and that any model has a value of.

    It is the first of the cost's metrics that most models have, so that all are judged by the same.
    """

    def model_count(name: str) -> int:
        return sum(report.metrics.get(name) is not None for report in reports)

    declared: dict[str, Column] = {}
    costs: dict[str, list[str]] = {}  # by their preferred metric
    for report in reports:
        declared |= report.declared
        costs |= {names[0]: names for names in report.display.costs if names}
    chosen = [max(names, key=model_count) for names in costs.values()]
    return [declared[name] for name in chosen if model_count(name)]


def cheapest_first(reports: dict[str, ReportData], costs: list[Column]) -> dict[str, ReportData]:
    """The models' reports in the order of their costs. Of equally good models, the first wins."""

    def expense(name: str) -> list[float]:
        return [-merit(reports[name].metrics.get(cost.name), cost) for cost in costs]

    return {name: reports[name] for name in sorted(reports, key=expense)}


def with_pareto_fronts(
    entries: list[ModelEntry], quality: Column, costs: list[Column]
) -> list[ModelEntry]:
    """The entries, each with the costs for which it lies on the Pareto front against quality."""
    other_costs = [cost for cost in costs if cost.name != quality.name]
    marked = []
    for entry in entries:
        fronts = [cost.name for cost in other_costs if _is_on_front(entry, entries, quality, cost)]
        marked.append(replace(entry, pareto=fronts))
    return marked


def _is_on_front(
    entry: ModelEntry, entries: list[ModelEntry], quality: Column, cost: Column
) -> bool:
    """Whether no model dominates this one: beats it in quality or cost, and loses in neither."""
    if entry.value is None or entry.metrics[cost.name] is None:
        return False
    goodness = merit(entry.value, quality)
    cheapness = merit(entry.metrics[cost.name], cost)
    for rival in entries:
        rival_goodness = merit(rival.value, quality)
        rival_cheapness = merit(rival.metrics[cost.name], cost)
        is_no_worse = rival_goodness >= goodness and rival_cheapness >= cheapness
        if is_no_worse and (rival_goodness > goodness or rival_cheapness > cheapness):
            return False
    return True
