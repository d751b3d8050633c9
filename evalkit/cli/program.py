"""The `evalkit` program. Its commands are built from the tasks' declarations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

import typer

from evalkit import _native
from evalkit.cli.help import use_short_help
from evalkit.cli.outputs import OutputOptions
from evalkit.cli.run import compare_saved_reports, evaluate_files, judge_saved_report, status_of
from evalkit.cli.signature import Argument, declare_parameters
from evalkit.options.commands import COMMANDS, COMPARE, DATA, HISTORY, INIT, PREDICT, REPORT
from evalkit.options.declaration import CLASSES, Option, declared_options
from evalkit.options.run import RunOptions
from evalkit.options.saved import COMPARING_OPTIONS, COMPARING_TERMS, JUDGING_TERMS
from evalkit.tasks.base import Usage, help_terms, options_of, tasks_of
from evalkit.version import VERSION

ALL_COMMANDS = (*COMMANDS, PREDICT, COMPARE, REPORT, HISTORY, INIT)
EXAMPLES = ["classify preds.pt labels.pt", "detect coco.json dets.json"]
REPORT_EXAMPLES = [
    "report new.json -o report.html",
    "report new.json --baseline old.json --gate 'map >= baseline - 0.01'",
]
COMPARE_EXAMPLES = ["compare *-quality.json *-speed.json --gate 'latency_p95_ms <= 20'"]
HISTORY_EXAMPLES = ["history reports/*.json -o history.html"]
INIT_EXAMPLES = ["init detect coco.json dets.json --ci github", "init classify preds.pt labels.pt"]
INIT_HELP = "Set up a gate from a first run: a configuration, a baseline and a CI job."
LABELS = Option(
    "The true labels, when there are several files of predictions.",
    "FILE",
    accepts=str,
    keyword="labels",
)


def program(commands: Sequence[str] = ALL_COMMANDS) -> typer.Typer:
    """Build the Typer application with these commands."""
    # The options for completion are not those of any one command.
    app = _application(add_completion=len(commands) > 1)
    app.callback(epilog=_epilog(EXAMPLES))(_program)
    for name in commands:
        if name in COMMANDS:
            _add_evaluating_command(app, name, options_for(name), evaluate_files)
        elif name == PREDICT:
            _add_predict_command(app)
        elif name == HISTORY:
            _add_history_command(app)
        elif name == INIT:
            _add_init_command(app)
        elif name == COMPARE:
            _add_compare_command(app)
        else:
            _add_report_command(app)
    use_short_help(app)
    return app


def _application(add_completion: bool) -> typer.Typer:
    return typer.Typer(
        add_completion=add_completion,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="rich",
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def options_for(command: str) -> dict[str, Option]:
    """Return every option that the command accepts, by keyword."""
    if command == PREDICT:
        from evalkit.cli import predict

        return predict.ALL_OPTIONS
    if command == HISTORY:
        from evalkit.cli.history import HISTORY_COMMAND_OPTIONS

        return HISTORY_COMMAND_OPTIONS
    if command == INIT:  # besides those of the command that follows it
        from evalkit.cli.init.command import CI

        return {CI.keyword: CI}
    if command == REPORT:
        return declared_options([RunOptions, OutputOptions], {CLASSES})
    if command == COMPARE:
        output_options = declared_options([OutputOptions], {CLASSES})
        del output_options["errors_csv"]
        del output_options["update_baseline"]
        return COMPARING_OPTIONS | output_options
    tasks = tasks_of(command)
    traits = {trait for task in tasks for trait in task.traits}
    options = options_of(tasks) | declared_options([OutputOptions], traits)
    if any(task.usage and task.usage.predictions_first for task in tasks):
        options["labels"] = LABELS
    if command == DATA:  # it has classes, and no predictions to confuse them
        del options["confusion"]
    return options


def _add_evaluating_command(
    app: typer.Typer, name: str, options: dict[str, Option], run: Callable[..., int]
) -> None:
    """Add a task's command. `run` takes the arguments of `evaluate_files`."""
    tasks = tasks_of(name)
    usages = [task.usage for task in tasks if task.usage]
    arguments = _arguments(usages)
    path_keywords = [*(argument.name for argument in arguments), "labels"]

    def command(**values: Any) -> None:
        paths = {keyword: values.pop(keyword) for keyword in path_keywords if keyword in values}
        raise typer.Exit(run(tasks, paths, values, options))

    declare_parameters(command, arguments, options, help_terms(tasks))
    *others, last = (usage.summary for usage in usages)
    summary = f"{', '.join(others)} or {last}" if others else last
    examples = [example for usage in usages for example in usage.examples]
    app.command(name, help=f"{usages[0].verb} {summary}.", epilog=_epilog(examples))(command)


def _arguments(usages: Sequence[Usage]) -> list[Argument]:
    """List the arguments of a command that evaluates, by the names that `parse_inputs` takes."""
    truth_help = ". ".join(usage.truth for usage in usages if usage.truth) + "."
    preds_help = ". ".join(usage.predictions for usage in usages) + "."
    if usages[0].predictions_first:
        return [Argument("files", list[str], "PREDS [LABELS]", preds_help)]
    if not usages[0].predictions:
        return [Argument("splits", list[str], "DATASET...", truth_help)]
    if usages[0].truth:
        truth_name, preds_name = usages[0].argument_names
        return [
            Argument("truth", str, truth_name, truth_help),
            # With a configured ground truth there may be only one path, which Typer calls TRUTH.
            Argument("preds", list[str], preds_name, preds_help, is_required=False),
        ]
    return [Argument("preds", list[str], "MODEL", preds_help)]


def _add_predict_command(app: typer.Typer) -> None:
    from evalkit.cli import predict
    from evalkit.inference.options import TERMS

    def command(model: str, pictures: str, **values: Any) -> None:
        raise typer.Exit(predict.run_predict(model, pictures, values))

    declare_parameters(command, predict.ARGUMENTS, predict.ALL_OPTIONS, TERMS)
    app.command(PREDICT, help=predict.SUMMARY, epilog=_epilog(predict.EXAMPLES))(command)


def _add_report_command(app: typer.Typer) -> None:
    options = options_for(REPORT)

    def command(saved: str, **values: Any) -> None:
        """Show, compare or gate a saved report again."""
        raise typer.Exit(judge_saved_report(saved, values, options))

    argument = Argument("saved", str, "SAVED", "A report saved with -o report.json.")
    declare_parameters(command, [argument], options, JUDGING_TERMS)
    app.command(REPORT, epilog=_epilog(REPORT_EXAMPLES))(command)


def _add_compare_command(app: typer.Typer) -> None:
    options = options_for(COMPARE)

    def command(saved: list[str], **values: Any) -> None:
        """Rank models by their saved reports, with quality against speed and size."""
        raise typer.Exit(compare_saved_reports(saved, values, options))

    help_text = (
        "Reports saved with -o report.json. Write NAME=FILE to name a model. Reports with the "
        "same name are joined."
    )
    argument = Argument("saved", list[str], "SAVED...", help_text)
    declare_parameters(command, [argument], options, COMPARING_TERMS)
    app.command(COMPARE, epilog=_epilog(COMPARE_EXAMPLES))(command)


def _add_history_command(app: typer.Typer) -> None:
    from evalkit.cli.history import show_history

    def command(saved: list[str], **values: Any) -> None:
        """Show the metrics and gates of saved reports over time."""
        raise typer.Exit(status_of(partial(show_history, saved, values)))

    help_text = "Reports of one task, saved with -o report.json. Write LABEL=FILE to label a run."
    argument = Argument("saved", list[str], "REPORT...", help_text)
    declare_parameters(command, [argument], options_for(HISTORY), {})
    app.command(HISTORY, epilog=_epilog(HISTORY_EXAMPLES))(command)


def _add_init_command(app: typer.Typer) -> None:
    """`init` hands its words to a program of its own, which is built only when it is needed."""

    def command(context: typer.Context) -> None:
        words = list(context.args)
        of_models = [name for name in COMMANDS if name != DATA]
        name = next((word for word in words if word in of_models), None)
        if name:  # it may follow an option, as in `init --ci github detect`
            words.remove(name)
            words.insert(0, name)
        _init_program([name] if name else of_models)(words, prog_name=f"evalkit {INIT}")

    settings = {"allow_extra_args": True, "ignore_unknown_options": True}
    app.command(INIT, help=INIT_HELP, context_settings=settings, add_help_option=False)(command)


def _init_program(names: Sequence[str]) -> typer.Typer:
    from evalkit.cli.init.command import init_options, set_up_gate

    app = _application(add_completion=False)
    help_text = f"{INIT_HELP}\n\nGive the command and its arguments as you would without init."
    app.callback(help=help_text, epilog=_epilog(INIT_EXAMPLES))(lambda: None)
    for name in names:
        _add_evaluating_command(app, name, init_options(options_for(name)), set_up_gate)
    use_short_help(app)
    return app


def _epilog(examples: Sequence[str]) -> str:
    return "\n\n".join(["Examples:", *(f"evalkit {example}" for example in examples)])


def _show_version(asked: bool) -> None:
    if asked:
        print(f"evalkit {VERSION} ({_native.status()})")
        raise typer.Exit


def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Evaluate models from files, on the GPU when there is one.

    Exit status: 0 done, 1 a gate failed, 2 bad input or usage, 3 a bug in evalkit.
    """
