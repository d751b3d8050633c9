"""The options that say what to do with a report, joined with the configuration file's."""

from msgspec.structs import replace

from evalkit.analysis.gates.config import TaskConfig, find_config, misplaced_gates, read_config
from evalkit.analysis.gates.grammar import Gate, parse
from evalkit.analysis.plan import AnalysisPlan, ThresholdTargets
from evalkit.errors import InputError, nearest
from evalkit.report.data import ReportData
from evalkit.warning_codes import SUSPECT, ReportWarning, make_warning
from evalkit.wiring import values
from evalkit.wiring.values import Options

TARGETS = ("target_recall", "target_precision", "target_fp_per_image")


def make_plan(
    options: Options,
    task: str,
    saved: ReportData | None = None,
    find: bool = False,
    page: bool = False,
) -> AnalysisPlan:
    """`find`: look for a configuration file if none is named. `page`: pictures will be drawn."""
    named = values.given(options, "config").get("config")
    path, warnings = find_config(task) if find and not named else (named, [])
    path = None if path == "none" else path
    config = TaskConfig() if path is None else read_config(path, task)
    try:
        gates = tuple(replace(gate, source=path) for gate in _gates(config.gates, config.warn))
    except InputError as error:
        raise InputError(error.located, file=str(path), fix=error.fix) from None
    if named and path and not (gates or config.baseline or config.strict):
        raise InputError(f"it has no gates for {task}.", file=path, fix=f"Add them under [{task}].")
    strict, allow = bool(options.get("strict")) or config.strict, values.parts(options.get("allow"))
    if allow and not strict:
        raise InputError("--allow has no effect without --strict.", fix="Add --strict.")
    warnings += [] if path is None else misplaced_gates(path, task)
    warnings += _unknown_codes([*config.allow, *allow])
    baseline = options.get("baseline")
    if isinstance(baseline, str) and not baseline:
        raise InputError("--baseline is empty.", fix="Check the variable that it came from.")
    if baseline is None and not (saved and saved.comparison):
        baseline = config.baseline
    slices = options.get("slices")
    return AnalysisPlan(
        gates=gates + _gates(options.get("gates"), options.get("warn")),
        baseline=None if baseline is None else values.source(baseline, "the baseline"),
        slices=None if slices is None else values.source(slices, "slices"),
        targets=_targets(options, task),
        strict=strict,
        allow=frozenset([*config.allow, *allow]),
        replaces_gates=bool(values.several(options.get("gates")) or (named and gates)),
        warnings=tuple(warnings),
        page=page,
        **values.given(options, "intervals", "resamples", "errors", "calibration"),
        **(values.given(options, "images") if page else {}),
    )


def _unknown_codes(codes: list[str]) -> list[ReportWarning]:
    return [
        make_warning(
            "unknown_code", f"--allow: no warning has the code '{code}'. {nearest(code, SUSPECT)}"
        )
        for code in dict.fromkeys(codes)
        if code not in SUSPECT
    ]


def _gates(failing: object, warning: object) -> tuple[Gate, ...]:
    return (
        *map(parse, values.several(failing)),
        *(parse(text, "warn") for text in values.several(warning)),
    )


def _targets(options: Options, task: str) -> ThresholdTargets | None:
    targets = values.given(options, *TARGETS)
    if task != "classify" and not options.get("thresholds"):
        values.refuse_given(options, ["beta"], "a run without --thresholds")
    if not targets and not options.get("thresholds"):
        return None
    beta = values.given(options, "beta").get("beta", 1.0) if options.get("thresholds") else None
    return ThresholdTargets(beta=beta, **targets)
