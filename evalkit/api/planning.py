"""The options that say what to do with a report, joined with the configuration file's."""

from evalkit.analysis.grammar import Gate, parse
from evalkit.analysis.plan import Goals, Plan
from evalkit.api import values
from evalkit.api.values import Options
from evalkit.core.errors import InputError
from evalkit.core.report import Report
from evalkit.readers.config import TaskConfig, read_config

TARGETS = ("target_recall", "target_precision", "target_fp_per_image")


def make_plan(
    options: Options,
    task: str,
    saved: Report | None = None,
    found_config: str | None = None,
    page: bool = False,
) -> Plan:
    """`found_config` counts if the options name none. `page`: pictures will be drawn."""
    named = values.given(options, "config").get("config")
    path = None if named == "none" else named or found_config
    config = TaskConfig() if path is None else read_config(path, task)
    try:
        gates = _gates(config.gates, config.warn)
    except InputError as error:
        raise InputError(error.located, file=str(path), fix=error.fix) from None
    if named and path and not gates and not config.baseline:
        raise InputError(f"it has no gates for {task}.", file=path, fix=f"Add them under [{task}].")
    baseline = options.get("baseline")
    if isinstance(baseline, str) and not baseline:
        raise InputError("--baseline is empty.", fix="Check the variable that it came from.")
    if baseline is None and not (saved and saved.comparison):
        baseline = config.baseline
    slices = options.get("slices")
    return Plan(
        gates=gates + _gates(options.get("gates"), options.get("warn")),
        baseline=None if baseline is None else values.source(baseline, "the baseline"),
        slices=None if slices is None else values.source(slices, "slices"),
        goals=_goals(options, task),
        allow=frozenset(values.parts(options.get("allow"))),
        page=page,
        **values.given(options, "intervals", "resamples", "errors", "calibration", "strict"),
        **(values.given(options, "images") if page else {}),
    )


def _gates(failing: object, warning: object) -> tuple[Gate, ...]:
    return (
        *map(parse, values.several(failing)),
        *(parse(text, "warn") for text in values.several(warning)),
    )


def _goals(options: Options, task: str) -> Goals | None:
    targets = values.given(options, *TARGETS)
    if task != "classify" and not options.get("thresholds"):
        values.refuse_given(options, ["beta"], "a run without --thresholds")
    if not targets and not options.get("thresholds"):
        return None
    beta = values.given(options, "beta").get("beta", 1.0) if options.get("thresholds") else None
    return Goals(beta=beta, **targets)
