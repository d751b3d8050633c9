"""Read, evaluate, analyse, and build the report: the same steps for every task."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import asdict, replace

from evalkit import _native
from evalkit.analysis.gates.grammar import NOT_WORSE, parse
from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.result import TaskResult
from evalkit.compute.devices import is_out_of_memory
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted
from evalkit.io.files import text_encoding
from evalkit.io.shard_names import missing_shard_warnings
from evalkit.io.sources import InMemorySource, Source, as_sources
from evalkit.job import Job
from evalkit.options import SAMPLES
from evalkit.report.data import ReportData
from evalkit.report.statistics import Verdict, worst_of_each
from evalkit.report.storage import is_report, read_report
from evalkit.warning_codes import ReportWarning, make_warning

if TYPE_CHECKING:
    from evalkit.report.overlays import GalleryImage

INHERITED = "In the baseline: "
NOT_INHERITED = ("other_hardware", "gates_not_run", "option_repeated")  # not about its scores


class Finished(NamedTuple):
    report: ReportData
    gallery: "tuple[GalleryImage, ...]" = ()


class Computed(NamedTuple):
    """A task's result, and what the report says about how it was computed."""

    result: TaskResult
    settings: dict[str, Any]
    notes: list[str]
    warnings: list[ReportWarning]


def run(job: Job, runtime: Runtime) -> Finished:
    with text_encoding(job.shared.encoding):
        return _run(job, runtime)


def _run(job: Job, runtime: Runtime) -> Finished:
    task, inputs, options, _, plan = job
    _check_gates(job, None)
    saved = saved_baseline(plan, only=SAMPLES not in task.traits)
    predictions, earlier = inputs.models[0], _baseline_predictions(plan, saved)
    models = [predictions, earlier] if earlier else [predictions]
    with closing(task.read(inputs._replace(models=models), options, runtime)) as reader:
        data = next(reader)
        _check_gates(job, data)
        new = _evaluate(job, data, runtime)
        del data  # so that it need not be in memory beside the baseline's
        old = _stored(saved) if saved else None
        inherited = saved.warnings if saved else []
        if earlier:
            with _about_the_baseline():
                old = _evaluate(job, next(reader), runtime).result
            inherited = [*old.report.warnings, *missing_shard_warnings(earlier)]
    before = [*plan.warnings, *inputs.warnings, *missing_shard_warnings(predictions)]
    return _analyse(new, old, before, inherited, plan, runtime)


def judge_again(report: ReportData, plan: AnalysisPlan, runtime: Runtime) -> Finished:
    """A saved report keeps its verdicts beside any new ones, unless named gates replace them."""
    if plan.errors and not any(table.role == "examples" for table in report.tables):
        raise InputError("this report lists no examples.", fix="Evaluate again with --errors.")
    kept, before = [] if plan.replaces_gates else report.gates, list(plan.warnings)
    if plan.replaces_gates and (failed := [v.gate for v in report.gates if v.blocks]):
        message = (
            f"The saved report failed {counted(len(failed), 'gate')}, which the gates given now "
            f"replace: {'; '.join(failed)}."
        )
        before.append(make_warning("gates_set_aside", message))
    if plan.baseline:
        again = (parse(verdict.gate, verdict.level) for verdict in kept)
        plan = replace(plan, gates=(*(g for g in again if g.factor is not None), *plan.gates))
        if not kept:  # that warning was about another baseline
            report = replace(
                report, warnings=[w for w in report.warnings if w.code != "other_hardware"]
            )
    saved = saved_baseline(plan, only=True)
    new, old = Computed(_stored(report), {}, [], []), _stored(saved) if saved else None
    return _analyse(new, old, before, saved.warnings if saved else [], plan, runtime, kept)


def _check_gates(job: Job, data: Any) -> None:
    if job.plan.gates and (outline := job.task.outline(data, job.options)):
        overall, per_class, classes = outline
        job.plan.check_gates([m.name for m in overall], [m.name for m in per_class], classes)


def _evaluate(job: Job, data: Any, runtime: Runtime) -> Computed:
    """Under `--device auto`, a GPU that runs out of memory leaves the work to the CPU."""
    if SAMPLES not in job.task.traits:
        return Computed(job.task.evaluate(data, job.options, runtime), {}, [], [])
    device, warnings = runtime.xp.device, []
    try:
        result = job.task.evaluate(data, job.options, runtime)
    except RuntimeError as error:
        if device == "cpu" or not is_out_of_memory(error):
            raise
        if runtime.device != "auto" or runtime.process_group:
            raise InputError(f"{device} ran out of memory.", fix="Pass --device cpu.") from None
        message = f"{device} ran out of memory, so this ran on the CPU. The results are the same."
        warnings, runtime = [make_warning("gpu_out_of_memory", message)], runtime.on_cpu()
    if warnings:  # outside the handler, whose traceback holds the GPU's tensors
        result = job.task.evaluate(data, job.options, runtime)
    if runtime.process_group:  # each rank read the ground truth from its own disk
        runtime.process_group.gather(result.report.fingerprint.truth, None)
    xp, native = runtime.xp, _native.enabled()
    note = f"Computed on {xp.device} with {xp.name}"
    note += " and the native core" if native else ", without the native core"
    return Computed(
        result, {"device": xp.device, "backend": xp.name, "native": native}, [note], warnings
    )


def _analyse(
    new: Computed,
    old: TaskResult | None,
    before: list[ReportWarning],
    inherited: list[ReportWarning],
    plan: AnalysisPlan,
    runtime: Runtime,
    earlier_verdicts: list[Verdict] | None = None,
) -> Finished:
    """`before` are warnings from before the input was read; `inherited` are the baseline's."""
    from evalkit.analysis.explain import explain

    result, own = new.result, new.result.report
    explanation = explain(result, plan)
    warnings = [w for w in before if w not in own.warnings]
    warnings += [*own.warnings, *new.warnings, *explanation.warnings]
    warnings += _suspects_of_baseline(inherited, warnings)
    statistics = result.statistics
    verdicts: list[Verdict] = []
    if plan.gates or plan.baseline or plan.intervals or plan.slices:
        from evalkit.analysis.assessment import assess

        statistics, verdicts, found = assess(plan, runtime, result, old)
        warnings += found
    if earlier_verdicts is not None:
        verdicts = worst_of_each([*earlier_verdicts, *verdicts])
    _refuse_suspects(warnings, plan)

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
    }
    return Finished(ReportData(**asdict(own) | completed), explanation.gallery)


def _stored(report: ReportData) -> TaskResult:
    return TaskResult(report, statistics=report.statistics)


def saved_baseline(plan: AnalysisPlan, only: bool) -> ReportData | None:
    baseline = plan.baseline
    if isinstance(baseline, InMemorySource) and isinstance(baseline.value, ReportData):
        saved = baseline.value
    elif isinstance(baseline, str) and (only or is_report(baseline)):
        saved = read_report(baseline)
    elif baseline is not None and only:
        raise InputError(
            "it must be a report here.", file=str(baseline), fix="Give a Report, or its file."
        )
    else:
        return None
    for gate in plan.gates:
        if gate.operator == NOT_WORSE:
            raise gate.error(
                f"a paired test needs the earlier model's predictions, and {baseline} is a report.",
                f"Give those as --baseline, or write '{gate.metric} >= baseline - 0.01'.",
            )
    return saved


def _baseline_predictions(plan: AnalysisPlan, saved: ReportData | None) -> list[Source]:
    if saved or plan.baseline is None:
        return []
    if isinstance(plan.baseline, InMemorySource):
        return as_sources(plan.baseline.value, plan.baseline.name, may_be_text=True)
    return [plan.baseline]


@contextmanager
def _about_the_baseline() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(error.located, file="--baseline", fix=error.fix) from None


def _suspects_of_baseline(
    theirs: list[ReportWarning], ours: list[ReportWarning]
) -> list[ReportWarning]:
    """A baseline that was misread would let anything pass."""
    inherited = (
        replace(warning, message=INHERITED + warning.message)
        for warning in theirs
        if warning.suspect
        and warning.code not in NOT_INHERITED
        and warning not in ours
        and not warning.message.startswith(INHERITED)
    )
    return [warning for warning in dict.fromkeys(inherited) if warning not in ours]


def _refuse_suspects(warnings: list[ReportWarning], plan: AnalysisPlan) -> None:
    suspects = [w for w in warnings if w.suspect and w.code not in plan.allow]
    if plan.strict and suspects:
        codes = " ".join(f"--allow {code}" for code in sorted({w.code for w in suspects}))
        problem = " ".join(warning.message for warning in suspects)
        raise InputError(problem, file="--strict", fix=f"Correct the input, or pass {codes}.")
