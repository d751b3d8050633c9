"""The steps of `evalkit init`: check, evaluate, choose gates, and write the files."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, get_args

from msgspec.structs import replace

from evalkit.analysis.gates.config import EVALKIT_FILE, TaskConfig, find_config
from evalkit.analysis.gates.grammar import parse
from evalkit.analysis.gates.proposals import Proposal, propose_gates
from evalkit.analysis.plan import AnalysisPlan
from evalkit.cli import console, statuses
from evalkit.cli.arguments import parse_inputs, parse_options
from evalkit.cli.baseline_update import BaselineUpdate, baseline_bytes, check_as_baseline
from evalkit.cli.init.ci_jobs import CiSystem, ci_job, job_path
from evalkit.cli.init.settings import SettingsFile
from evalkit.cli.outputs import present
from evalkit.cli.run import job_for_output, run_job, status_of
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.arguments import paths_of
from evalkit.io.source import InMemorySource
from evalkit.options.declaration import COMMON, Option
from evalkit.pipeline.configuration import FOR_ONE_RUN, may_name_file
from evalkit.pipeline.job import Job
from evalkit.pipeline.saved import judge_again
from evalkit.render import files
from evalkit.report.data import ReportData
from evalkit.tasks.base import Task, help_terms

CI = Option(
    "Also write a job for this CI system.",
    "SYSTEM",
    COMMON,
    accepts=str,
    choices=get_args(CiSystem),
    keyword="ci",
)
NOT_FOR_INIT = ("models", "rank_by", "update_baseline")
NOT_COPIED = (*FOR_ONE_RUN, "gates", "warn", "baseline", "name")  # to the configuration
UNTESTED = "classes_without_truth"
HELP = {
    "config": f"The configuration file to write. Default: {EVALKIT_FILE}.",
    "baseline": "The baseline to write. Default: baselines/COMMAND.json.",
}


def init_options(options: Mapping[str, Option]) -> dict[str, Option]:
    """The options of `init COMMAND`, from those of that command."""
    kept = {
        keyword: replace(option, help=HELP.get(keyword, option.help))
        for keyword, option in options.items()
        if keyword not in NOT_FOR_INIT
    }
    return {"ci": CI, **kept}


def set_up_gate(
    tasks: Sequence[Task[Any, Any]],
    paths: dict[str, Any],
    values: dict[str, Any],
    options: Mapping[str, Option],
) -> int:
    """Run `evalkit init`, and return its exit status. It writes all of its files or none."""
    return status_of(lambda: _set_up(tasks, paths, values, options))


def _set_up(
    tasks: Sequence[Task[Any, Any]],
    paths: dict[str, Any],
    values: dict[str, Any],
    options: Mapping[str, Option],
) -> int:
    command = tasks[0].command
    given, output = parse_options(values, options)
    ci = CI.convert(given.pop("ci"), None) if "ci" in given else None
    config_path = given.pop("config", None) or EVALKIT_FILE
    baseline_path = given.setdefault("baseline", f"baselines/{command}.json")
    _check_targets(command, config_path, baseline_path, ci)

    inputs = parse_inputs(given, TaskConfig(), **paths)
    output.check([inputs.truth, *inputs.truths, *inputs.pred_sources, *given.values()])
    job = job_for_output(tasks, inputs, given, TaskConfig(), output)
    update = BaselineUpdate(job.plan, output.documents())
    finished = update.run(lambda plan: run_job(job, plan))
    report = finished.report
    if report.blocked:
        present(output, finished)
        console.note("A gate failed, so nothing was set up.")
        return statuses.GATE_FAILED

    advice = _advice_on_paths(job, given)
    if _has_untested_classes(report):
        # Otherwise no gate on every class could be set, and the others would go unguarded.
        given["allow"] = (*job.plan.allow, UNTESTED)
        job = job._replace(plan=replace(job.plan, allow=given["allow"]))
        advice.append("The gates on every class leave out those that have no ground truth.")
    gates = _choose_gates(report, job.plan)
    ci_command = _ci_command(job, paths, config_path)
    settings = SettingsFile(config_path, command, ci_command)
    _fill(settings, job, given, gates, help_terms(tasks))
    documents = {config_path: settings.text().encode(errors="replace")}
    documents[baseline_path] = baseline_bytes(report)
    if ci:
        written_job = ci_job(ci, ci_command)
        documents[written_job.path] = written_job.text.encode(errors="replace")
        advice.append(written_job.advice)
    present(output, finished)
    files.write_all(documents.items())
    _tell(list(documents), gates, ci_command, advice, to_stderr=output.format != "table")
    return statuses.DONE


def _check_targets(command: str, config: str, baseline: str, ci: CiSystem | None) -> None:
    """Refuse to overwrite a file, or to hide a configuration in the same folder."""
    if not config.endswith(".toml") or os.path.basename(config) == "pyproject.toml":
        fix = f"Name a new .toml file, or leave it out for {EVALKIT_FILE}."
        raise InputError(f"--config is '{config}'.", fix=fix)
    fixes = {
        config: "Edit it, or pass --config FILE to write another.",
        baseline: "Pass --baseline FILE to write another.",
    }
    if ci:
        fixes[job_path(ci)] = "Leave --ci out."
    for path, fix in fixes.items():
        if os.path.lexists(path):
            raise InputError("it exists, and init overwrites nothing.", file=path, fix=fix)
        files.check_folder(os.path.dirname(path) or os.curdir)
    if config == EVALKIT_FILE and find_config(command).path == "pyproject.toml":
        problem = f"it has settings for evalkit, which {EVALKIT_FILE} would hide."
        raise InputError(problem, file="pyproject.toml", fix=fixes[config])


def _has_untested_classes(report: ReportData) -> bool:
    return any(warning.code == UNTESTED and not warning.allowed for warning in report.warnings)


def _choose_gates(report: ReportData, plan: AnalysisPlan) -> list[Proposal]:
    """The gates that were typed, and the proposed ones that the next run of this model passes."""
    gates = {gate.text: Proposal(gate.text, gate.level) for gate in plan.gates}
    for proposal in propose_gates(report):
        if _holds(proposal, report, plan):
            gates.setdefault(proposal.gate, proposal)
    if not any(gate.level == "fail" for gate in gates.values()):
        problem = "this run gives no gate a floor: its main metric is 0 or undefined."
        raise InputError(problem, fix="Start from a model that works, or pass --gate.")
    return list(gates.values())


def _holds(proposal: Proposal, report: ReportData, plan: AnalysisPlan) -> bool:
    """Whether the report passes the gate with itself as the baseline."""
    trial = AnalysisPlan(
        gates=(parse(proposal.gate),),
        replaces_gates=True,
        baseline=InMemorySource("the baseline", report),
        allow=plan.allow,
    )
    with suppress(InputError):
        check_as_baseline(report, trial)
        return not judge_again(report, trial, Runtime("cpu")).report.blocked
    return False


def _configured_truth(job: Job) -> str | None:
    """The ground truth that goes in the configuration. That of folds stays on the command line."""
    if job.inputs.truth is None or job.inputs.truths:
        return None
    return job.inputs.truth.path


def _ci_command(job: Job, paths: Mapping[str, Any], config_path: str) -> str:
    """The command that evaluates the same predictions under the new configuration."""
    words = [paths.get("truth"), *(paths.get("preds") or ()), *paths.get("files", ())]
    truth = _configured_truth(job)
    preds = [word for word in words if word and word != truth]
    if len(preds) == 1:
        words = list(preds)
    elif paths.get("labels"):  # the second of two files would be taken for the labels
        words += ["--labels", paths["labels"]]
    if config_path != EVALKIT_FILE:
        words += ["--config", config_path]
    return shlex.join(["evalkit", job.task.command, *filter(None, words)])


def _fill(
    settings: SettingsFile,
    job: Job,
    given: Mapping[str, Any],
    gates: Sequence[Proposal],
    terms: Mapping[str, str],
) -> None:
    truth = _configured_truth(job)
    if truth:
        settings.add_path("truth", truth, "The ground truth. Paths start from this file's folder.")
    settings.add_path("baseline", given["baseline"], "The report of the last accepted model.")
    for option, value in _copied_options(job, given):
        settings.add_option(option, value, terms)
    failing = [gate for gate in gates if gate.level == "fail"]
    settings.add_gates("gates", failing, "If one of these does not hold, the exit status is 1.")
    warning = [gate for gate in gates if gate.level == "warn"]
    settings.add_gates("warn", warning, "These are reported, and never fail the run.")


def _copied_options(job: Job, given: Mapping[str, Any]) -> Iterator[tuple[Option, Any]]:
    for keyword, option in job.task.declared_options().items():
        if keyword in given and keyword not in NOT_COPIED:
            yield option, given[keyword]


def _advice_on_paths(job: Job, given: Mapping[str, Any]) -> list[str]:
    """Point out the absolute paths, which another machine probably lacks."""
    paths = [*paths_of([job.inputs.truth]), given["baseline"]]
    paths += [value for option, value in _copied_options(job, given) if may_name_file(option)]
    absolute = [path for path in paths if isinstance(path, str) and os.path.isabs(path)]
    return [
        f"The configuration has the absolute path {path}. CI needs it too." for path in absolute
    ]


def _tell(
    written: list[str], gates: list[Proposal], ci_command: str, advice: list[str], to_stderr: bool
) -> None:
    lines = ["", "Wrote these files. Commit them:", *(f"  {path}" for path in written)]
    lines.append("The gates are:")
    for gate in gates:
        lines.append(f"  {gate.gate}" + ("  (only warns)" if gate.level == "warn" else ""))
    lines += ["In CI, run:", f"  {ci_command}"]
    console.tell(lines, to_stderr)
    for sentence in advice:
        console.note(sentence)
