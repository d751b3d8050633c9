"""The steps that every run takes: evaluate, analyse, and build the report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import asdict, replace

from evalkit import _native
from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.result import TaskResult
from evalkit.compute.runtime import Runtime
from evalkit.options.declaration import SAMPLES
from evalkit.pipeline.baseline import Baseline
from evalkit.pipeline.input_doubts import input_doubts
from evalkit.pipeline.job import Job
from evalkit.pipeline.refusals import (
    lowers_the_bar,
    marked_as_allowed,
    of_baseline,
    refuse_doubts,
    refuse_unmeasured,
)
from evalkit.report.data import ReportData
from evalkit.report.statistics import Verdict, worst_of_each
from evalkit.tasks.base import Inputs
from evalkit.warning_codes import ReportWarning, make_warning

if TYPE_CHECKING:
    from evalkit.analysis.samples import SliceGroup
    from evalkit.report.overlays import GalleryImage


NOT_INHERITED = ("other_hardware", "gates_not_run")  # not about its scores


class Finished(NamedTuple):
    report: ReportData
    gallery: "tuple[GalleryImage, ...]" = ()


class Computed(NamedTuple):
    """A task's result, and what the report says about how it was computed."""

    result: TaskResult
    settings: dict[str, Any]
    notes: list[str]
    warnings: list[ReportWarning]
    slices: "Sequence[SliceGroup]" = ()


def check_gates(job: Job, data: Any) -> None:
    if (job.plan.gates or job.plan.rank_by) and (outline := job.task.outline(data, job.options)):
        overall, per_class, classes = outline
        job.plan.check_gates([m.name for m in overall], [m.name for m in per_class], classes)


def evaluate(job: Job, data: Any, runtime: Runtime) -> Computed:
    result = job.task.evaluate(data, job.options, runtime)
    if SAMPLES not in job.task.traits:
        return Computed(result, {}, [], [])
    runtime.ranks.gather(result.report.fingerprint.truth, None)  # each read it from its own disk
    xp, native, warnings = job.task.backend(data, runtime), _native.enabled(), []
    if xp.device == "cpu" and runtime.gpu and not runtime.may_fall_back:
        message = f"{runtime.gpu} was asked for, and not used: this input is counted on the CPU."
        warnings.append(make_warning("gpu_not_used", message))
    note = f"Computed on {xp.device} with {xp.name}"
    note += " and the native core" if native else ", without the native core"
    return Computed(
        result, {"device": xp.device, "backend": xp.name, "native": native}, [note], warnings
    )


def with_grouping(new: Computed, plan: AnalysisPlan, inputs: Inputs) -> Computed:
    """With the slices and groups of its samples, and any doubts. `inputs` are this model's."""
    new = new._replace(warnings=[*new.warnings, *input_doubts(new.result, plan, inputs)])
    samples = new.result.samples
    if samples is None or (plan.slices is None and not plan.slice_by and not plan.groups):
        return new
    from evalkit.analysis.slices.grouping import find_table
    from evalkit.analysis.slices.reader import read_grouping

    table = find_table(
        plan, inputs.truth, inputs.models[0] if inputs.table is None else [inputs.table]
    )
    slices, groups, warnings = read_grouping(table, plan, samples.keys(), samples.noun)
    notes = (
        []
        if groups is None
        else [f"Intervals and tests resample {groups.max() + 1:,} groups, by {plan.groups}"]
    )
    return Computed(
        new.result._replace(groups=groups),
        new.settings | ({"groups": plan.groups} if notes else {}),
        [*notes, *new.notes],
        [*new.warnings, *warnings],
        slices,
    )


def analyse(
    new: Computed,
    baseline: Baseline,
    before: list[ReportWarning],
    plan: AnalysisPlan,
    runtime: Runtime,
    earlier_verdicts: list[Verdict] | None = None,
) -> Finished:
    """`before` are warnings from before the input was read."""
    from evalkit.analysis.explain import explain

    result, own = new.result, new.result.report
    explanation = explain(result, plan)
    warnings = [w for w in before if w not in own.warnings]
    warnings += [*own.warnings, *new.warnings, *explanation.warnings]
    warnings += [runtime.gpu_failure.warning()] if runtime.gpu_failure else []
    # What the ground truth causes, both models have. Only the baseline's own doubts are added.
    # A doubt that lowers the bar counts even if both have it.
    doubts = [of_baseline(w) for w in baseline.warnings if w not in warnings or lowers_the_bar(w)]
    doubts = inherited_suspects("In the baseline: ", doubts, warnings)
    warnings += doubts
    stored = [] if earlier_verdicts is None else list(own.warnings)
    if baseline.result and baseline.is_saved:
        stored += doubts
    refuse_doubts(warnings, plan, stored)
    statistics = result.statistics
    verdicts: list[Verdict] = []
    if plan.gates or plan.baseline or plan.intervals or new.slices:
        from evalkit.analysis.assessment import assess

        statistics, verdicts, found = assess(plan, runtime, result, baseline.result, new.slices)
        warnings += found
        refuse_doubts(found, plan)
    warnings = marked_as_allowed(warnings, plan)
    refuse_unmeasured(warnings, verdicts)
    if earlier_verdicts is not None:
        verdicts = worst_of_each([*earlier_verdicts, *verdicts])

    display = replace(
        own.display,
        notes=[*own.display.notes, *new.notes],
        page_only=[*own.display.page_only, *explanation.page_only],
    )
    completed: dict[str, Any] = {
        "settings": own.settings | new.settings,
        "warnings": warnings,
        "gates": verdicts,
        "intervals": list(statistics.intervals),
        "comparison": statistics.comparison,
        "slices": list(statistics.slices),
        "tables": [*own.tables, *explanation.tables],
        "display": display,
        "runs": list(statistics.runs),
        **({"sweep": explanation.sweep} if explanation.sweep else {}),
        **({"name": plan.name} if plan.name else {}),
    }
    return Finished(ReportData(**asdict(own) | completed), explanation.gallery)


def inherited_suspects(
    prefix: str, theirs: Sequence[ReportWarning], ours: Sequence[ReportWarning]
) -> list[ReportWarning]:
    """Another model's suspected mistakes, and the warnings that affect its gates.

    They matter here, because a model whose file was misread loses every comparison.
    """
    inherited = (
        replace(warning, message=prefix + warning.message)
        for warning in theirs
        if (warning.suspect or warning.affects)
        and warning.code not in NOT_INHERITED
        and warning not in ours
        and not warning.message.startswith(prefix)
    )
    return [warning for warning in dict.fromkeys(inherited) if warning not in ours]
