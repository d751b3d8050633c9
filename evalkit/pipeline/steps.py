"""The steps that every run takes: evaluate, analyse, and build the report."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import to_builtins
from msgspec.structs import asdict, replace

from evalkit import _native
from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.result import TaskResult
from evalkit.compute.runtime import Runtime
from evalkit.options.declaration import SAMPLES
from evalkit.pipeline.baseline import Baseline
from evalkit.pipeline.inherited_warnings import inherited_from_baseline
from evalkit.pipeline.input_doubts import input_doubts
from evalkit.pipeline.job import Job
from evalkit.pipeline.refusals import (
    marked_as_allowed,
    refuse_doubts,
    refuse_undercounted,
    refuse_unmeasured,
)
from evalkit.report.data import BACKEND_NOTE, ReportData, Statistics
from evalkit.report.provenance import distinct_provenances
from evalkit.report.statistics import Verdict, worst_of_each
from evalkit.tasks.base import Inputs
from evalkit.warning_codes import ReportWarning, make_warning

if TYPE_CHECKING:
    from evalkit.analysis.explain import Explanation
    from evalkit.analysis.samples import SliceGroup
    from evalkit.report.overlays import GalleryImage


class Finished(NamedTuple):
    """The report of a run, and the pictures for its page, which the report does not store."""

    report: ReportData
    gallery: "tuple[GalleryImage, ...]" = ()
    files: Mapping[str, bytes] = {}  # that the task's options ask for, by path


class Computed(NamedTuple):
    """A task's result, and what the report says about how it was computed."""

    result: TaskResult
    settings: dict[str, Any]
    notes: list[str]
    warnings: list[ReportWarning]
    slices: "Sequence[SliceGroup]" = ()

    @classmethod
    def bare(cls, result: TaskResult) -> "Computed":
        """Wrap a result to which there is nothing to add."""
        return cls(result, settings={}, notes=[], warnings=[])

    @property
    def all_warnings(self) -> list[ReportWarning]:
        """The task's warnings, and then those of the pipeline."""
        return [*self.result.report.warnings, *self.warnings]


def check_gates(job: Job, data: Any) -> None:
    """Refuse a gate that the report will not answer. `data` is None before the input is read."""
    if not (job.plan.gates or job.plan.rank_by):
        return
    outline = job.task.outline(data, job.options)
    if outline is not None:
        overall = [metric.name for metric in outline.overall]
        per_class = [metric.name for metric in outline.per_class]
        job.plan.check_gates(overall, per_class, outline.classes)


def evaluate(job: Job, data: Any, runtime: Runtime) -> Computed:
    """Evaluate one model's data, and record where that was computed."""
    result = job.task.evaluate(data, job.options, runtime)
    if SAMPLES not in job.task.traits:
        return Computed.bare(result)
    # Each rank read the truth from its disk. A step with another name is refused, so this checks
    # that they all read the same.
    runtime.ranks.gather(step=result.report.fingerprint.truth, value=None)

    xp = job.task.backend(data, runtime)
    warnings = []
    if xp.device == "cpu" and runtime.gpu and not runtime.may_fall_back:
        message = f"{runtime.gpu} was asked for, and not used: this input is counted on the CPU."
        warnings.append(make_warning("gpu_not_used", message))
    is_native = _native.enabled()
    core = " and the native core" if is_native else ", without the native core"
    note = f"{BACKEND_NOTE} {xp.device} with {xp.name}{core}"
    settings = {"device": xp.device, "backend": xp.name, "native": is_native}
    return Computed(result, settings, [note], warnings)


def with_grouping(computed: Computed, plan: AnalysisPlan, inputs: Inputs) -> Computed:
    """Add the samples' slices and groups, and any doubts. `inputs` are those of this model."""
    computed = _with_provenance(computed, inputs)
    warnings = [*computed.warnings, *input_doubts(computed.result, plan, inputs)]
    samples = computed.result.samples
    is_grouped = plan.slices is not None or plan.slice_by or plan.groups
    if samples is None or not is_grouped:
        return computed._replace(warnings=warnings)
    from evalkit.analysis.slices.grouping import find_table
    from evalkit.analysis.slices.reader import read_grouping

    table = find_table(plan, inputs.truth, inputs.pred_sources)
    slices, groups, table_warnings = read_grouping(table, plan, samples.keys(), samples.noun)
    settings = dict(computed.settings)
    notes = list(computed.notes)
    if groups is not None:
        settings["groups"] = plan.groups
        count = groups.max() + 1
        notes.insert(0, f"Intervals and tests resample {count:,} groups, by {plan.groups}")
    result = computed.result._replace(groups=groups)
    return Computed(result, settings, notes, [*warnings, *table_warnings], slices)


def _with_provenance(computed: Computed, inputs: Inputs) -> Computed:
    """Add how `predict` made the input. For `diff`, it also made what stands as the truth."""
    records = distinct_provenances(filter(None, [inputs.truth, *inputs.pred_sources]))
    if not records:
        return computed
    return computed._replace(
        settings=computed.settings | {"predicted_by": to_builtins(records)},
        notes=[*(record.sentence() for record in records), *computed.notes],
    )


def analyse(
    computed: Computed,
    baseline: Baseline,
    early_warnings: list[ReportWarning],
    plan: AnalysisPlan,
    runtime: Runtime,
    earlier_verdicts: list[Verdict] | None = None,
) -> Finished:
    """Explain the result, refuse it if it is in doubt, judge the gates, and build the report.

    `early_warnings` arose before the input was read. `earlier_verdicts` is a list only when a saved
    report is judged again.
    """
    from evalkit.analysis.explain import explain

    result = computed.result
    explanation = explain(result, plan)

    warnings = [warning for warning in early_warnings if warning not in result.report.warnings]
    warnings += [*computed.all_warnings, *explanation.warnings]
    if runtime.gpu_failure:
        warnings.append(runtime.gpu_failure.warning())
    baseline_doubts = inherited_from_baseline(baseline.warnings, warnings)
    warnings += baseline_doubts

    stored_warnings: list[ReportWarning] = []
    if earlier_verdicts is not None:
        stored_warnings += result.report.warnings
    if baseline.is_saved:
        stored_warnings += baseline_doubts
    refuse_doubts(warnings, plan, result.report.declared, stored_warnings)

    statistics = result.statistics
    verdicts: list[Verdict] = []
    if plan.gates or plan.baseline or plan.intervals or computed.slices:
        from evalkit.analysis.assessment import assess

        statistics, verdicts, doubts = assess(
            plan, runtime, result, baseline.result, computed.slices
        )
        warnings += doubts
        refuse_doubts(doubts, plan, result.report.declared)
    warnings = marked_as_allowed(warnings, plan)
    refuse_unmeasured(warnings, verdicts, result.report.timing_metrics)
    refuse_undercounted(warnings, verdicts)
    if earlier_verdicts is not None:
        verdicts = worst_of_each([*earlier_verdicts, *verdicts])

    report = _build_report(computed, explanation, statistics)
    report = replace(report, warnings=warnings, gates=verdicts, name=plan.name or report.name)
    return Finished(report, result.gallery + explanation.gallery, result.files)


def _build_report(
    computed: Computed, explanation: "Explanation", statistics: Statistics
) -> ReportData:
    """Join the task's report with what the analysis has added."""
    report = ReportData(**asdict(computed.result.report))
    display = replace(
        report.display,
        notes=[*report.display.notes, *computed.notes],
        page_only=[*report.display.page_only, *explanation.page_only],
    )
    return replace(
        report,
        settings=report.settings | computed.settings,
        display=display,
        tables=[*report.tables, *explanation.tables],
        sweep=explanation.sweep or report.sweep,
        intervals=list(statistics.intervals),
        comparison=statistics.comparison,
        slices=list(statistics.slices),
        runs=list(statistics.runs),
    )
