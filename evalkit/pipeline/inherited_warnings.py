"""The warnings that a report takes over from a baseline, another model or one of its runs.

They matter there too, because a model whose file was misread loses every comparison.
"""

from collections.abc import Sequence

from msgspec import UNSET
from msgspec.structs import replace

from evalkit.warning_codes import (
    BASELINE_GATE,
    LOWER_THE_BAR,
    TIMES_AGAINST_BASELINE,
    ReportWarning,
)

NOT_INHERITED = ("other_hardware", "gates_not_run")  # these are not about the model's scores
BASELINE = "the baseline"  # as an origin of warnings


def origin_prefix(origin: str) -> str:
    """Return the words with which a warning that was inherited from `origin` begins."""
    return f"In {origin}: "


def inherited_suspects(
    origin: str, warnings: Sequence[ReportWarning], present: Sequence[ReportWarning]
) -> list[ReportWarning]:
    """Return another model's suspected mistakes, and its warnings that affect gates.

    Each message begins with "In `origin`: ". Warnings that are `present` already are left out.
    """
    prefix = origin_prefix(origin)
    inherited = []
    for warning in warnings:
        matters = (warning.suspect or warning.affects) and warning.code not in NOT_INHERITED
        is_new = warning not in present and not warning.message.startswith(prefix)
        if matters and is_new:
            inherited.append(replace(warning, message=prefix + warning.message))
    return [warning for warning in dict.fromkeys(inherited) if warning not in present]


def inherited_from_baseline(
    warnings: Sequence[ReportWarning], present: Sequence[ReportWarning]
) -> list[ReportWarning]:
    """Return the baseline's doubts, each with the gates of this run that it affects.

    A warning that the ground truth causes is `present` for the new model too, and is left out. But
    one that makes the baseline too easy to beat counts even if both models have it.
    """
    doubts = [
        _with_baseline_gates(warning)
        for warning in warnings
        if warning not in present or _lowers_the_bar(warning)
    ]
    return inherited_suspects(BASELINE, doubts, present)


def _lowers_the_bar(warning: ReportWarning) -> bool:
    return warning.code in (*LOWER_THE_BAR, "busy_machine")


def _with_baseline_gates(warning: ReportWarning) -> ReportWarning:
    if warning.asks or warning.code in LOWER_THE_BAR:
        return replace(warning, affects=(BASELINE_GATE,))
    if warning.code == "busy_machine":
        return replace(warning, affects=(TIMES_AGAINST_BASELINE,))
    return replace(warning, affects=UNSET)
