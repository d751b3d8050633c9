"""What is to be done with a task's results: the options, joined with the configuration file."""

from collections.abc import Collection, Sequence

from msgspec.structs import asdict, replace

from evalkit.analysis.gates.config import TaskConfig
from evalkit.analysis.gates.grammar import EXTREMES, Gate, parse, parse_target
from evalkit.analysis.gates.selection import check_class, check_metric
from evalkit.errors import InputError, nearest
from evalkit.io.arguments import paths_of
from evalkit.io.classes.table import Classes
from evalkit.io.source import Source, display_name
from evalkit.options.run import RunOptions
from evalkit.options.run import ThresholdTargets as ThresholdTargets
from evalkit.report.data import DEVIATION, ReportData
from evalkit.warning_codes import CODES, ReportWarning, make_warning


class AnalysisPlan(RunOptions, frozen=True, kw_only=True):
    """The options of a run, with what follows from them and from the configuration file.

    `make_plan` settles some of the inherited fields:

    - `baseline`, `strict` and `allow` include the configuration's.
    - `runs` is true for folds too.
    - `groups` is None for `--groups none`, and `images` is None if no charts are drawn.
    """

    gates: tuple[Gate, ...] = ()  # from the configuration and the options, also those that warn
    replaces_gates: bool = False  # those of a saved report, which are otherwise kept
    are_independent: bool = False  # --groups none says that the samples are
    page: bool = False  # charts will be drawn, so their data is wanted too
    config: str | None = None  # the file that was read
    configured_device: str | None = None
    configured: tuple[str, ...] = ()  # the keys of that file that set an input or an option
    warnings: tuple[ReportWarning, ...] = ()  # about the input, from before it was read

    @property
    def targets(self) -> ThresholdTargets | None:
        """What to find thresholds for, or None. Its `beta` is None without --thresholds."""
        targets = self.threshold_options
        if targets.thresholds:
            return targets
        targets = replace(targets, beta=None)
        return None if targets == ThresholdTargets(beta=None) else targets

    @property
    def paths(self) -> list[str]:
        """The paths of the files and folders that the plan names, as they were typed."""
        return [*paths_of([self.baseline, self.slices]), *filter(None, [self.images, self.config])]

    @property
    def needs_resampling(self) -> list[str]:
        """The options and gates that need resampling, as messages name them."""
        reasons = []
        if self.intervals:
            reasons.append("--intervals")
        reasons += [f"the gate '{gate.text}'" for gate in self.gates if gate.needs_resampling]
        return reasons

    @property
    def may_resample(self) -> bool:
        """Whether a run of one model can use resamples. The page has intervals for its slices."""
        has_slices = self.slices is not None or self.slice_by
        return bool(self.needs_resampling or self.baseline or (self.page and has_slices))

    @property
    def needs_samples(self) -> list[str]:
        """The options and gates that need the samples of a single run, as messages name them."""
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
        """Refuse a gate or --rank-by that a report with these metrics and classes cannot answer."""
        if self.runs:
            overall = _with_deviations(overall)
            per_class = _with_deviations(per_class)
            classes = None  # one run may lack a class
        gates = list(self.gates)
        if self.rank_by:
            gates.append(parse_target(self.rank_by))
        for gate in gates:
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


def make_plan(
    options: RunOptions, config: TaskConfig, *, page: bool = False, saved: ReportData | None = None
) -> AnalysisPlan:
    """Join the options with the gates and the general settings of the configuration.

    `page` says that charts will be drawn. `saved` is the report, if one is being judged again.
    """
    typed = options.gate_options
    configured_gates = _configured_gates(config)
    warnings = list(config.warnings)
    allow = tuple(dict.fromkeys([*config.allow, *options.allow]))
    warnings += [_unknown_code_warning(code) for code in allow if code not in CODES]
    baseline = options.baseline
    is_compared_already = saved is not None and saved.comparison
    if baseline is None and config.baseline and not is_compared_already:
        baseline = Source(config.baseline, options.encoding)
    are_independent = (options.groups or "").lower() == "none"

    return replace(
        AnalysisPlan(**asdict(options)),
        gates=configured_gates + _parsed_gates(typed.gates, typed.warn),
        replaces_gates=bool(typed.gates or (typed.config and configured_gates)),
        baseline=baseline,
        groups=None if are_independent else options.groups,
        are_independent=are_independent,
        runs=options.runs or options.folds,
        page=page,
        images=options.images if page else None,
        strict=options.strict or config.strict,
        allow=allow,
        config=config.path or None,
        configured_device=config.device,
        warnings=tuple(warnings),
    )


def _configured_gates(config: TaskConfig) -> tuple[Gate, ...]:
    """Parse the gates of a configuration file. They, and any error in them, name the file."""
    try:
        gates = _parsed_gates(config.gates, config.warn)
    except InputError as error:
        raise InputError(error.located, file=config.path, fix=error.fix) from None
    return tuple(replace(gate, source=display_name(config.path)) for gate in gates)


def _parsed_gates(failing: Sequence[str], warning: Sequence[str]) -> tuple[Gate, ...]:
    return (*map(parse, failing), *(parse(text, "warn") for text in warning))


def _unknown_code_warning(code: str) -> ReportWarning:
    message = f"--allow: no warning has the code '{code}'. {nearest(code, CODES)}"
    return make_warning("unknown_code", message)


def _with_deviations(names: Collection[str]) -> list[str]:
    return [*names, *(name + DEVIATION for name in names)]
