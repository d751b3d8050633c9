"""What is to be done with a task's results: the options, joined with the configuration file."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from evalkit.analysis.gates.config import (
    FoundConfig,
    TaskConfig,
    find_config,
    misplaced_gates,
    read_config,
)
from evalkit.analysis.gates.grammar import EXTREMES, Gate, parse, parse_target
from evalkit.analysis.gates.selection import check_class, check_metric
from evalkit.errors import InputError, nearest
from evalkit.io.arguments import paths_of
from evalkit.io.classes.table import Classes
from evalkit.io.source import Source, display_name
from evalkit.options.shared import SharedOptions
from evalkit.report.data import DEVIATION, ReportData
from evalkit.warning_codes import CODES, ReportWarning, make_warning


class ThresholdTargets(Struct, frozen=True, kw_only=True):
    """What to find thresholds for."""

    beta: float | None = None  # the best F-beta
    target_recall: float | None = None
    target_precision: float | None = None
    target_fp_per_image: float | None = None


class AnalysisPlan(Struct, frozen=True, kw_only=True):
    gates: tuple[Gate, ...] = ()
    replaces_gates: bool = False  # those of a saved report, which are otherwise kept
    baseline: Source | None = None
    intervals: bool = False
    resamples: int = 1000
    slices: Source | None = None
    slice_by: tuple[str, ...] = ()
    groups: str | None = None  # the column that groups dependent samples
    are_independent: bool = False  # the samples are, as --groups none says
    name: str | None = None
    rank_by: str | None = None
    runs: bool = False  # the report is the mean over several runs
    errors: bool = False
    calibration: bool = False
    targets: ThresholdTargets | None = None
    page: bool = False  # charts will be drawn, so their data is wanted too
    images: str | None = None  # the folder for a gallery
    strict: bool = False
    allow: frozenset[str] = frozenset()
    config: str | None = None  # the file that was read
    configured_device: str | None = None
    warnings: tuple[ReportWarning, ...] = ()  # about the input, from before it was read

    @property
    def paths(self) -> list[str]:
        """Those of the files and folders that it names, as they were typed."""
        return [*paths_of([self.baseline, self.slices]), *filter(None, [self.images, self.config])]

    @property
    def needs_resampling(self) -> list[str]:
        """The options and gates that need resampling."""
        gates = [f"the gate '{gate.text}'" for gate in self.gates if gate.needs_resampling]
        return [*(["--intervals"] if self.intervals else []), *gates]

    @property
    def may_resample(self) -> bool:
        """Whether a run of one model can use resamples. The page has intervals for its slices."""
        has_slices = self.slices is not None or self.slice_by
        return bool(self.needs_resampling or self.baseline or (self.page and has_slices))

    @property
    def needs_samples(self) -> list[str]:
        """The options and gates that need the samples of a single run."""
        asked = {
            "--errors": self.errors,
            "--calibration": self.calibration,
            "choosing thresholds": self.targets,
            "--groups": self.groups,
        }
        return [*self.needs_resampling, *(name for name, is_given in asked.items() if is_given)]

    def check_gates(
        self, overall: Collection[str], per_class: Collection[str], classes: Classes | None
    ) -> None:
        if self.runs:  # one run may lack a class
            overall, per_class, classes = with_deviations(overall), with_deviations(per_class), None
        for gate in (*self.gates, *([parse_target(self.rank_by)] if self.rank_by else [])):
            if gate.bound in EXTREMES and not self.runs:
                raise gate.error(f".{gate.bound} needs several runs.", "Pass --runs.")
            check_metric(gate, overall, per_class)
            if gate.slice and self.slices is None and not self.slice_by:
                raise gate.error("it names a slice.", "Pass --slices FILE.")
            if classes is not None:
                check_class(gate, classes)
        self.check_baseline()

    def check_baseline(self) -> None:
        """Refuse a gate that needs a baseline, if there is none."""
        for gate in self.gates:
            if gate.needs_baseline and self.baseline is None:
                raise gate.error("it needs a baseline.", "Pass --baseline FILE.")


def with_deviations(names: Collection[str]) -> list[str]:
    return [*names, *(name + DEVIATION for name in names)]


def make_plan(
    options: SharedOptions,
    command: str,
    *,
    search: bool = False,
    page: bool = False,
    saved: ReportData | None = None,
) -> AnalysisPlan:
    """With `search`, the nearest configuration file is read if none is named."""
    named = options.config
    path, nearer_device, warnings = FoundConfig(named, None, [])
    if search and not named:
        path, nearer_device, warnings = find_config(command)
    path = None if path == "none" else path
    config = TaskConfig() if path is None else read_config(path, command)
    try:
        source = path and display_name(path)
        gates = tuple(replace(gate, source=source) for gate in _gates(config.gates, config.warn))
    except InputError as error:
        raise InputError(error.located, file=str(path), fix=error.fix) from None
    if named and path and not (gates or config.baseline or config.strict or config.only_devices):
        raise InputError(
            f"it has no gates for {command}.", file=path, fix=f"Add them under [{command}]."
        )
    strict, allow = options.strict or config.strict, [*config.allow, *options.allow]
    if path is not None:
        warnings += misplaced_gates(path, command)
    for code in dict.fromkeys(code for code in allow if code not in CODES):
        message = f"--allow: no warning has the code '{code}'. {nearest(code, CODES)}"
        warnings.append(make_warning("unknown_code", message))
    baseline = options.baseline
    if baseline is None and config.baseline and not (saved and saved.comparison):
        baseline = Source(config.baseline, options.encoding)
    targets = ThresholdTargets(
        beta=options.beta if options.thresholds else None,
        target_recall=options.target_recall,
        target_precision=options.target_precision,
        target_fp_per_image=options.target_fp_per_image,
    )
    are_independent = (options.groups or "").lower() == "none"
    return AnalysisPlan(
        gates=gates + _gates(options.gates, options.warn),
        replaces_gates=bool(options.gates or (named and gates)),
        baseline=baseline,
        intervals=options.intervals,
        resamples=options.resamples,
        slices=options.slices,
        slice_by=options.slice_by,
        groups=None if are_independent else options.groups,
        are_independent=are_independent,
        name=options.name,
        rank_by=options.rank_by,
        runs=options.runs or options.folds,
        errors=options.errors,
        calibration=options.calibration,
        targets=None if targets == ThresholdTargets() else targets,
        page=page,
        images=options.images if page else None,
        strict=strict,
        allow=frozenset(allow),
        config=path,
        configured_device=nearer_device or config.device,
        warnings=tuple(warnings),
    )


def _gates(failing: Sequence[str], warning: Sequence[str]) -> tuple[Gate, ...]:
    return (*map(parse, failing), *(parse(text, "warn") for text in warning))
