"""What a report's ground truth can show. A gate does not pass where no mistake was possible."""

from collections.abc import Sequence

from evalkit.analysis.gates.vacuous import Range
from evalkit.analysis.metric_ref import MetricRef
from evalkit.report.data import TaskReport
from evalkit.report.metric_roles import FalseAlarms, Hits, Misses, Negatives, Precision, TopK


def possible_values(report: TaskReport, ref: MetricRef) -> Range:
    """The values that any model could get for this number, on the report's ground truth."""
    metric = ref.declared(report)
    low, high = metric.possible_values
    match metric.role:
        case Hits(out_of) | Misses(out_of) if out_of:
            return low, _total(report, ref, out_of)
        case FalseAlarms(negatives) if negatives:
            return low, _negative_count(report, ref, negatives)
        case TopK(k) if k >= len(report.classes):
            return high, high
    return low, high


def missing_evidence(report: TaskReport, ref: MetricRef) -> str | None:
    """Why the data cannot show the mistakes that this number is about, or None if it can."""
    match ref.declared(report).role:
        case Misses(out_of) if not _total(report, ref, out_of or ["support"]):
            return "there is no ground truth to miss"
        case FalseAlarms(negatives) | Precision(negatives) if negatives:
            if _negative_count(report, ref, negatives) == 0:
                return "there is no negative sample on which to raise a false alarm"
    return None


def _values(report: TaskReport, ref: MetricRef, name: str) -> list[float]:
    """A count of the number's class. For an overall number it is overall too, or every class's."""
    if ref.row is not None:
        rows = [report.classes[ref.row]]
    elif name in report.metrics:
        rows = [report.metrics]
    else:
        rows = report.classes
    return [row.get(name) or 0 for row in rows]


def _total(report: TaskReport, ref: MetricRef, names: Sequence[str]) -> float:
    return sum(sum(_values(report, ref, name)) for name in names)


def _negative_count(report: TaskReport, ref: MetricRef, negatives: Negatives) -> float:
    """How many samples could be false alarms."""
    samples = report.counts[report.sample_noun]
    if negatives == "no_class":
        return samples - sum(row["support"] for row in report.classes)
    # Each sample of another class is a negative, so the rarest class has the most.
    supports = [support for support in _values(report, ref, "support") if support]
    return samples - min(supports, default=0)
