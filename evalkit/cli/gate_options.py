"""The options for gates, baselines and intervals, joined with the configuration file's."""

from typing import TYPE_CHECKING, Annotated, Any

from evalkit.cli import outputs
from evalkit.cli.options import option
from evalkit.core.errors import InputError
from evalkit.core.report import Report

if TYPE_CHECKING:
    from evalkit.analysis.plan import Plan

PANEL = "Gates and comparison"
Gates = Annotated[
    list[str] | None,
    option(
        PANEL,
        "Exit 1 unless this holds, such as 'recall[*] >= 0.9'. Repeatable.",
        "--gate",
        metavar="EXPR",
    ),
]
Warn = Annotated[
    list[str] | None, option(PANEL, "A gate that only warns.", "--warn", metavar="EXPR")
]
Baseline = Annotated[
    str | None,
    option(
        PANEL,
        "Compare with an earlier model: its predictions, or its saved report.",
        metavar="FILE",
    ),
]
SavedBaseline = Annotated[str | None, option(PANEL, "Compare with a saved report.", metavar="FILE")]
Config = Annotated[
    str | None,
    option(
        PANEL,
        "Where gates are kept (the nearest evalkit.toml or pyproject.toml); or none.",
        metavar="FILE",
    ),
]
Intervals = Annotated[bool, option(PANEL, "Add 95% intervals.", "--intervals")]
Resamples = Annotated[int, option(PANEL, "For the bootstrap (1000).", metavar="N")]


def plan(given: dict[str, Any], task: str, saved: Report | None = None) -> "Plan":
    from evalkit.analysis.grammar import parse
    from evalkit.analysis.plan import Plan
    from evalkit.readers.config import TaskConfig, find_config, read_config

    path = None if given["config"] == "none" else given["config"] or find_config()
    config = TaskConfig() if path is None else read_config(path, task)
    try:
        gates = [*map(parse, config.gates), *(parse(text, "warn") for text in config.warn)]
    except InputError as error:
        raise InputError(error.located, file=str(path), fix=error.fix) from None
    if given["config"] and path and not gates and not config.baseline:
        raise InputError(f"it has no gates for {task}.", file=path, fix=f"Add them under [{task}].")
    gates += [
        *map(parse, given["gate"] or []),
        *(parse(text, "warn") for text in given["warn"] or []),
    ]
    baseline = given["baseline"]
    if baseline == "":
        raise InputError("--baseline is empty.", fix="Check the variable that it came from.")
    if baseline is None and not (saved and saved.comparison):
        baseline = config.baseline
    outputs.check(given["output"] or [], [baseline] if baseline else [])
    return Plan(
        gates=tuple(gates),
        baseline=baseline,
        intervals=given.get("intervals", False),
        resamples=given.get("resamples", 1000),
    )
