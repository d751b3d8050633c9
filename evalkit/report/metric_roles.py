"""The roles that a metric can declare, from which gates know what the data can show about it.

`analysis/gates/evidence.py` reads them, and so needs no metric's name.
"""

from typing import Literal

from msgspec import Struct

# The samples on which a false alarm can be raised: those of any other class, or those that belong
# to no class. None is for shapes and pixels, where a model can always raise one more.
Negatives = Literal["other_classes", "no_class"] | None


class Hits(Struct, frozen=True, tag_field="kind", tag="hits"):
    """It counts the ground truth that was found."""

    out_of: tuple[str, ...] = ("support",)  # the metrics that add up to all there is to find


class Misses(Struct, frozen=True, tag_field="kind", tag="misses"):
    """It counts the ground truth that was not found."""

    out_of: tuple[str, ...] = ("support",)  # as for `Hits`; empty if no metric counts that


class FalseAlarms(Struct, frozen=True, tag_field="kind", tag="false_alarms"):
    """It counts wrong predictions, which also a class without ground truth can have."""

    negatives: Negatives = None


class Precision(Struct, frozen=True, tag_field="kind", tag="precision"):
    """It is a share that only false alarms lower."""

    negatives: Negatives = None


class TopK(Struct, frozen=True, tag_field="kind", tag="top_k"):
    """It is the share of samples whose class is among the `k` highest scores."""

    k: int


class MachineTime(Struct, frozen=True, tag_field="kind", tag="time"):
    """It depends on the machine's speed."""


MetricRole = Hits | Misses | FalseAlarms | Precision | TopK | MachineTime
