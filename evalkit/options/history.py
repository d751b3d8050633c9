"""The options of `history`."""

from typing import Annotated

from msgspec import Struct

from evalkit.errors import InputError
from evalkit.options.declaration import COMMON, Option, declared_options
from evalkit.options.values import Texts, texts


def _parse_min_drop(value: float, flag: str) -> float:
    if not 0 <= value < 1:
        raise InputError(f"{flag} is {value:g}.", fix="Give a fraction: two points are 0.02.")
    return value


class HistoryOptions(Struct, frozen=True, kw_only=True):
    """What a history follows, and what it calls a drop."""

    metrics: Annotated[
        tuple[str, ...],
        Option(
            "A metric to follow. Add [CLASS] for one class's. Default: the task's main metrics, "
            "and those that the last run gates.",
            "METRIC",
            COMMON,
            accepts=Texts,
            parse=texts,
            flags=("--metric",),
            repeatable=True,
        ),
    ] = ()
    min_drop: Annotated[
        float,
        Option(
            "Mark only drops larger than this. For counts and sizes it is a share of the value, "
            "and for times ten times that share.",
            "NUMBER",
            COMMON,
            parse=_parse_min_drop,
        ),
    ] = 0.01


HISTORY_OPTIONS = declared_options([HistoryOptions], traits=())
