"""Gates whose limit no model could miss. They are refused, since a pass would mean nothing."""

import math
from fractions import Fraction

from evalkit.analysis.gates.grammar import NOT_WORSE, Gate
from evalkit.report.data import Column

Range = tuple[float, float]  # the lowest and the highest possible value


def refuse_unfailable(gate: Gate, metric: Column) -> None:
    """Refuse a gate that holds for every model, on any data and against any baseline."""
    if not _is_unfailable(gate, metric.possible_values):
        return
    if metric.unit == "fraction":
        fix = f"{gate.metric} is a fraction from 0 to 1, so 5 percentage points are 0.05."
    else:
        low, high = metric.possible_values
        fix = f"{gate.metric} runs from {low:g} to {high:g}. Choose a limit inside that range."
    raise gate.error("it cannot fail, whatever the model predicts.", fix)


def _is_unfailable(gate: Gate, values: Range) -> bool:
    low, high = values
    if gate.operator == NOT_WORSE:
        return gate.margin is not None and gate.margin >= high - low
    if gate.factor is None or gate.factor == 0:  # 0 times an infinite end would be NaN
        return always_holds(gate.operator, gate.offset, values)
    # The limit is linear in the baseline, so the lowest and the highest baseline decide.
    limits = [float(gate.factor) * baseline + gate.offset for baseline in values]
    return all(always_holds(gate.operator, limit, values) for limit in limits)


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
