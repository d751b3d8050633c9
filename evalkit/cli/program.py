"""The `evalkit` program. Its commands are built from the tasks' declarations."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import typer

from evalkit import _native
from evalkit.cli.outputs import OutputOptions
from evalkit.cli.run import compare_saved_reports, evaluate_files, judge_saved_report
from evalkit.options.commands import COMMANDS, COMPARE
from evalkit.options.declaration import (
    CHOICE,
    CLASSES,
    COMMON,
    DEVICE,
    EXPLAIN,
    GATES,
    INPUT,
    OUTPUT,
    Option,
    declared_options,
)
from evalkit.options.shared import (
    COMPARING_OPTIONS,
    COMPARING_TERMS,
    SAVED_REPORT_TERMS,
    SharedOptions,
)
from evalkit.tasks.base import help_terms, options_of, tasks_of
from evalkit.version import VERSION

ALL_COMMANDS = (*COMMANDS, COMPARE, "report")
EXAMPLES = ["classify preds.pt labels.pt", "detect coco.json dets.json"]
REPORT_EXAMPLES = [
    "report new.json -o report.html",
    "report new.json --baseline old.json --gate 'map >= baseline - 0.01'",
]
COMPARE_EXAMPLES = ["compare *-quality.json *-speed.json --gate 'latency_p95_ms <= 20'"]
HEADINGS = [COMMON, None, EXPLAIN, GATES, CHOICE, OUTPUT, INPUT, DEVICE]  # None: a task's own
LABELS = Option(
    "The true labels, when there are several files of predictions.",
    "FILE",
    accepts=str,
    keyword="labels",
)
Arguments = dict[str, tuple[Any, str, str]]  # by name: the type, the metavar and the help


def program(commands: Sequence[str] = ALL_COMMANDS) -> typer.Typer:
    app = typer.Typer(
        add_completion=len(commands) > 1,  # its options are not those of any one command
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="rich",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(epilog=_epilog(EXAMPLES))(_program)
    for name in commands:
        if name in COMMANDS:
            _add_evaluating_command(app, name)
        elif name == COMPARE:
            _add_compare_command(app)
        else:
            _add_report_command(app)
    return app


def traits_of(command: str) -> set[str]:
    if command not in COMMANDS:
        return {CLASSES}
    return {trait for task in tasks_of(command) for trait in task.traits}


def options_for(command: str) -> dict[str, Option]:
    """Every option that the command accepts, by keyword."""
    output = declared_options([OutputOptions], traits_of(command))
    if command == COMPARE:
        return COMPARING_OPTIONS | {k: option for k, option in output.items() if k != "errors_csv"}
    if command not in COMMANDS:
        return declared_options([SharedOptions], traits_of(command)) | output
    tasks = tasks_of(command)
    takes_labels = any(task.usage and task.usage.predictions_first for task in tasks)
    return options_of(tasks) | output | ({"labels": LABELS} if takes_labels else {})


def help_position(option: Option) -> int:
    return HEADINGS.index(option.heading if option.heading in HEADINGS else None)


def _add_evaluating_command(app: typer.Typer, name: str) -> None:
    tasks = tasks_of(name)
    usages = [task.usage for task in tasks if task.usage]
    options = options_for(name)
    truth = ". ".join(usage.truth for usage in usages if usage.truth) + "."
    predictions = ". ".join(usage.predictions for usage in usages) + "."
    arguments: Arguments
    if usages[0].predictions_first:
        arguments = {"files": (list[str], "PREDS [LABELS]", predictions)}
    elif usages[0].truth:
        arguments = {"truth": (str, "TRUTH", truth), "preds": (list[str], "PREDS...", predictions)}
    else:
        arguments = {"preds": (list[str], "MODEL", predictions)}

    def command(**values: Any) -> None:
        paths = {key: values.pop(key) for key in (*arguments, "labels") if key in values}
        raise typer.Exit(evaluate_files(tasks, paths, values, options))

    _declare(command, arguments, options, help_terms(tasks))
    *others, last = (usage.summary for usage in usages)
    summary = f"{', '.join(others)} or {last}" if others else last
    examples = [example for usage in usages for example in usage.examples]
    app.command(name, help=f"Evaluate {summary}.", epilog=_epilog(examples))(command)


def _add_report_command(app: typer.Typer) -> None:
    options = options_for("report")

    def command(saved: str, **values: Any) -> None:
        """Show, compare or gate a saved report again."""
        raise typer.Exit(judge_saved_report(saved, values, options))

    arguments: Arguments = {"saved": (str, "SAVED", "A report saved with -o report.json.")}
    _declare(command, arguments, options, SAVED_REPORT_TERMS)
    app.command("report", epilog=_epilog(REPORT_EXAMPLES))(command)


def _add_compare_command(app: typer.Typer) -> None:
    options = options_for(COMPARE)

    def command(saved: list[str], **values: Any) -> None:
        """Rank models by their saved reports, with quality against speed and size."""
        raise typer.Exit(compare_saved_reports(saved, values, options))

    text = (
        "Reports saved with -o report.json. Write NAME=FILE to name a model. Reports with the "
        "same name are joined."
    )
    _declare(command, {"saved": (list[str], "SAVED...", text)}, options, COMPARING_TERMS)
    app.command(COMPARE, epilog=_epilog(COMPARE_EXAMPLES))(command)


def _declare(
    command: Any,
    arguments: Arguments,
    options: Mapping[str, Option],
    terms: Mapping[str, str],
) -> None:
    """Give the command the signature that Typer reads. Values stay text, and are parsed later."""
    declared = {
        name: (kind, typer.Argument(..., metavar=metavar, help=text, show_default=False))
        for name, (kind, metavar, text) in arguments.items()
    }

    for option in sorted((o for o in options.values() if o.flags != ()), key=help_position):
        is_switch, is_list = option.accepts is bool, option.repeatable or option.only_once
        declared[option.keyword] = (
            bool if is_switch else list[str] | None if is_list else str | None,
            typer.Option(
                False if is_switch else None,
                *(option.flags or [option.flag]),
                help=option.describe(terms) + (" Repeatable." if option.repeatable else ""),
                metavar=option.metavar or None,
                rich_help_panel=option.heading,
                show_default=False,
                autocompletion=_completing(option.choices) if option.choices else None,
            ),
        )
    keyword = inspect.Parameter.KEYWORD_ONLY
    command.__annotations__ = {name: kind for name, (kind, _) in declared.items()}
    command.__signature__ = inspect.Signature(
        [inspect.Parameter(n, keyword, default=d, annotation=k) for n, (k, d) in declared.items()]
    )


def _completing(choices: Sequence[Any]) -> Callable[[], list[str]]:
    return lambda: list(map(str, choices))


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
