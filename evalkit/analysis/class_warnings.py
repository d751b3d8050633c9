"""Warnings that several tasks share."""

from typing import Any, NamedTuple

from evalkit.analysis.scores import Scores
from evalkit.errors import counted, rounded, short_list
from evalkit.report.statistics import Value
from evalkit.warning_codes import ReportWarning, make_warning


class HiddenClassRule(NamedTuple):
    """When a good headline hides a failing class. Each task has its own limits."""

    limits: dict[str, float]  # for each metric, a class fails at or below its limit
    good_headline: float = 0.2  # a lower one hides nothing
    are_shares: bool = False  # the limits are shares of the headline
    least_support: int = 1

    @classmethod
    def far_below_headline(cls, metric: str, least_support: int) -> "HiddenClassRule":
        """The rule for a class whose metric is at most a quarter of the headline."""
        return cls({metric: 0.25}, are_shares=True, least_support=least_support)

    def warnings(
        self, scores: Scores, label: str, headline: Value, advice: str = ""
    ) -> list[ReportWarning]:
        """A warning that names the failing classes, the worst first. `label` is the headline's."""
        if headline is None or headline < self.good_headline:
            return []
        scale = headline if self.are_shares else 1
        rows = [row for row in scores.rows if row["support"] >= self.least_support]
        failures: dict[Any, str] = {}
        for metric, limit in self.limits.items():
            measured = [row for row in rows if row[metric] is not None]
            failing = [row for row in measured if row[metric] <= limit * scale]
            for row in sorted(failing, key=lambda row: (row[metric], -row["support"])):
                failures.setdefault(row["id"], _failure(row, metric, scores))
        if not failures:
            return []
        message = (
            f"{label} {rounded(headline)} hides {counted(len(failures), 'failing class')}: "
            f"{short_list(list(failures.values()), 3)}. {advice}"
        )
        return [make_warning("hidden_class", message.strip())]


def _failure(row: dict[str, Any], metric: str, scores: Scores) -> str:
    name = row["name"]
    value = f"{row[metric]:.3f}"
    if metric == "recall":
        return f"{name} is missed in {row['fn']:,} of {row['support']:,} (recall {value})"
    if metric == "precision":
        predicted = row["tp"] + row["fp"]
        return f"{name} is a false alarm in {row['fp']:,} of {predicted:,} (precision {value})"
    labels = {declared.name: declared.label for declared in scores.per_class}
    support = counted(row["support"], labels["support"].lower().removesuffix("s"))
    return f"{name} ({labels[metric]} {value}, {support})"


def background_warning(value: int, noun: str, share: float, fix: str) -> ReportWarning:
    """For an --ignore-index that leaves out this `share` of the samples, as a background would."""
    message = (
        f"--ignore-index {value} leaves out {share:.0%} of the {noun}, and {value} seems to be the "
        "background. That hides all false positives on it: a model that marks everything loses "
        f"nothing. {fix}"
    )
    return make_warning("background_ignored", message)


def sides_note(truth: str, predictions: str, place: str) -> str:
    """Says which input was the ground truth. If both are class labels, a swap is invisible."""
    return f"The truth is {truth}, which comes {place}; the predictions are {predictions}"
