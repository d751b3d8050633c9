"""Gates that no model could fail, by their limit or for lack of data. None of them may pass."""

import math
import re
from fractions import Fraction

from evalkit.analysis.gates.grammar import NOT_WORSE, Gate
from evalkit.analysis.metric_ref import MetricRef
from evalkit.report.data import Column, TaskReport

Range = tuple[float, float]  # the lowest and the highest possible value
MISSES = ("fn", "missed_cases")
NEEDS_NEGATIVES = re.compile(r"(.+_)?precision|fp")
FRACTION_FIX = "{} is a fraction from 0 to 1, so 5 percentage points are 0.05."


def refuse_unfailable(gate: Gate, metric: Column) -> None:
    """Refuse a gate that holds for every model, on any data and against any baseline."""
    low, high = metric.possible_values
    if gate.operator == NOT_WORSE:
        holds = gate.margin is not None and gate.margin >= high - low
    elif gate.factor is None:
        holds = always_holds(gate.operator, gate.offset, (low, high))
    else:
        limits = [float(gate.factor) * end if gate.factor else 0 for end in (low, high)]
        holds = all(always_holds(gate.operator, n + gate.offset, (low, high)) for n in limits)
    if not holds:
        return
    if metric.unit == "fraction":
        fix = FRACTION_FIX.format(gate.metric)
    else:
        fix = f"{gate.metric} runs from {low:g} to {high:g}. Choose a limit inside that range."
    raise gate.error("it cannot fail, whatever the model predicts.", fix)


def always_holds(operator: str, limit: float | Fraction, values: Range) -> bool:
    """Whether every value in the range meets the limit."""
    low, high = values
    if operator == ">=":
        return low >= limit and not math.isinf(low)
    if operator == "<=":
        return high <= limit and not math.isinf(high)
    if operator == ">":
        return low > limit
    if operator == "<":
        return high < limit
    return low == high == limit


def possible_values(report: TaskReport, ref: MetricRef) -> Range:
    """The values that any model could get for this number, on the report's ground truth."""
    low, high = ref.declared(report).possible_values
    if ref.metric in ("tp", "fn"):
        return low, _positives(report, ref)
    if ref.metric == "fp" and (negatives := _negatives(report, ref)) is not None:
        return low, negatives
    top_k = re.fullmatch(r"top_(\d+)_accuracy", ref.metric)
    if top_k and int(top_k[1]) >= len(report.classes):
        return high, high
    return low, high


def missing_evidence(report: TaskReport, ref: MetricRef) -> str | None:
    """Why the data cannot show the mistakes that this number is about, or None if it can."""
    if ref.metric in MISSES and not _positives(report, ref):
        return "there is no ground truth to miss"
    if NEEDS_NEGATIVES.fullmatch(ref.metric) and _negatives(report, ref) == 0:
        return "there is no negative sample on which to raise a false alarm"
    return None


def _supports(report: TaskReport, ref: MetricRef) -> list[float]:
    rows = report.classes if ref.row is None else [report.classes[ref.row]]
    return [row["support"] for row in rows]


def _positives(report: TaskReport, ref: MetricRef) -> float:
    return sum(_supports(report, ref))


def _negatives(report: TaskReport, ref: MetricRef) -> float | None:
    """How many samples could be false positives. None for shapes and pixels: any number could."""
    if report.sample_noun == "examples":  # each example of another class is a negative
        supports = _supports(report, ref)
        return report.counts["examples"] - min(filter(None, supports), default=0)
    if "image_auroc" in report.metrics and not ref.metric.startswith("pixel_"):  # each good image
        return report.counts["images"] - sum(row["support"] for row in report.classes)
    return None
