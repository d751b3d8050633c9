"""The reference pages of options, metrics and warnings, written from their declarations."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from docs.pages import page, table
from evalkit.analysis.agreement import metrics as agreement
from evalkit.analysis.metric import Metric
from evalkit.cli.program import ALL_COMMANDS, options_for
from evalkit.cli.signature import command_line_help, help_position
from evalkit.dataset.results import metrics as dataset
from evalkit.options.declaration import Option
from evalkit.tasks.anomaly import metrics as anomaly
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.tasks.base import HELP_TERMS
from evalkit.tasks.classification import metrics as classification
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.detection.results import metrics as detection
from evalkit.tasks.detection.settings.options import MatchingOptions
from evalkit.tasks.panoptic import metrics as panoptic
from evalkit.tasks.semantic.measures import catalog as semantic
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.speed import metrics as speed
from evalkit.warning_codes import ASKS, NOTES, READS, SUSPECT_NOTES

TERMS = HELP_TERMS | {
    "gate": "recall[*] >= 0.9",
    "samples": "examples or images",
    "devices": "cpu, cuda, cuda:N or, for speed, mps",
}
# What the help of an option shows as code: a quoted gate or metric, or else a flag.
CODE_IN_HELP = r"'([^' ]+ [<>]=[^']*|\w+\[\w+\])'|(--[a-z-]+)"
# Commands that share many options. Each group includes the one before it.
SCORING = ("classify", "detect", "segment", "anomaly")
GROUPS = {"Scoring": SCORING, "Reporting": (*SCORING, "speed", "diff", "data", "report")}
# The options of exactly these commands have a section to themselves.
OWNERS = [["detect", "segment"], *([command] for command in ALL_COMMANDS)]
# These commands borrow these options, and only word their help for their own arguments.
REWORDING_COMMANDS = ("diff", "data")
REWORDED_FLAGS = (
    "--class-map",
    "--letterbox",
    "--names",
    "--normalized",
    "--pred-key",
    "--pred-names",
    "--resize",
    "--resized",
    "--truth-fields",
)
# A page of the manual explains these options, so their help ends after one sentence.
EXPLAINED_IN = {
    "--class-map": "inputs.md#class-names-and-numbers",
    "--config": "gates.md#configuration",
    "--fields": "inputs.md#any-other-layout",
    "--names": "inputs.md#class-names-and-numbers",
    "--pred-format": "inputs.md#boxes-and-masks",
    "--preprocess": "predict.md#preprocessing-and-classes",
    "--truth-format": "inputs.md#boxes-and-masks",
}
# Metrics that differ only in one part of their name share a row: its pattern and its meaning.
FAMILIES = {
    r"macro_(\w+)": "The plain mean over the classes",
    r"micro_(\w+)": "From the counts of all classes added up",
    r"weighted_(\w+)": "The mean over the classes, weighted by their support",
    r"map_(\d+)": "Mean AP at IoU 0.5, or 0.75",
    r"ap_(\d+)": "AP at IoU 0.5, or 0.75",
    r"map_(small|medium|large)": "Mean AP on objects of that size",
    r"mar_(small|medium|large)": "Mean AR on objects of that size",
    r"ap_(small|medium|large)": "AP on objects of that size",
    r"mar_(\d+)": "Mean AR from that many of each class's top detections in an image",
    r"map_(rare|common|frequent)": "Mean AP over LVIS's classes of that frequency",
    r"object_recall_(\w+)": "The share found among objects of that size, by `--object-sizes`",
    r"(\w+)_things": "The mean over the classes of things",
    r"(\w+)_stuff": "The mean over the classes of stuff",
    r"latency_(p\d+)_ms": "That percentile of the time of one call",
}
ARROWS = {"higher": "↑", "lower": "↓", None: ""}


class OptionRow(NamedTuple):
    """An option as the page shows it. Rows sort in the order of the page."""

    position: int  # of its heading
    heading: str
    usage: str
    help: str


class MetricGroup(NamedTuple):
    """The metrics of one kind of task."""

    note: str  # what to know first
    overall: Sequence[Metric]
    per_class: Sequence[Metric]


def options_page() -> str:
    """Write options.md: the shared options by subject, and then each command's own."""
    commands_by_row = _commands_by_row()
    shared = [row for row, commands in commands_by_row.items() if commands not in OWNERS]
    sections = []
    for heading, rows in groupby(sorted(shared), key=lambda row: row.heading):
        cells = [(row.usage, _listed(commands_by_row[row]), row.help) for row in rows]
        sections += [f"## {heading}", table(("Option", "Commands", "What it does"), cells)]
    for owners in OWNERS:
        only_theirs = sorted(row for row, commands in commands_by_row.items() if commands == owners)
        if only_theirs:
            pairs = [(row.usage, row.help) for row in only_theirs]
            sections += [f"## {' and '.join(owners)}", table(("Option", "What it does"), pairs)]
    introduction = (
        "Shared options come first, and then each command's own. `evalkit COMMAND --help-all` "
        "lists all of one command's.\nAn option that cannot apply to your input is refused. In "
        "`diff`, those that renumber or rescale predictions apply to the second file."
    )
    groups = [f"**{name}** stands for {', '.join(group)}." for name, group in GROUPS.items()]
    return page("Options", introduction, "\n".join(groups), *sections)


def _commands_by_row() -> dict[OptionRow, list[str]]:
    """List each option's commands. An option that several describe alike has one row."""
    commands_by_row: dict[OptionRow, list[str]] = {}
    row_by_text: dict[tuple[str, str], OptionRow] = {}
    for command in ALL_COMMANDS:
        for option in options_for(command).values():
            if option.is_on_command_line:
                row = _option_row(option)
                if command in REWORDING_COMMANDS:
                    row = _row_with_same_usage(row, commands_by_row)
                row = row_by_text.setdefault((row.usage, row.help), row)
                commands_by_row.setdefault(row, []).append(command)
    return commands_by_row


def _option_row(option: Option) -> OptionRow:
    flags = ", ".join(option.flags or [option.flag])
    usage = f"{flags} {option.metavar}".strip()
    help_text = command_line_help(option, TERMS)
    help_text = re.sub(CODE_IN_HELP, lambda match: f"`{match[1] or match[2]}`", help_text)
    if option.flag in EXPLAINED_IN:
        first_sentence = help_text.partition(". ")[0].removesuffix(".")
        help_text = f"{first_sentence}. [Details]({EXPLAINED_IN[option.flag]})"
    return OptionRow(help_position(option), option.heading, f"`{usage}`", help_text)


def _row_with_same_usage(row: OptionRow, earlier: Iterable[OptionRow]) -> OptionRow:
    """Return the earlier row of an option that a command only rewords, or else its own row."""
    if row.usage.strip("`").split()[0] not in REWORDED_FLAGS:
        return row
    return next(other for other in earlier if other.usage == row.usage)


def _listed(commands: Sequence[str]) -> str:
    """Name the commands, with the largest group that they include as one word."""
    for name, group in reversed(GROUPS.items()):
        if set(group) <= set(commands):
            others = [command for command in commands if command not in group]
            return ", ".join([f"**{name}**", *others])
    return ", ".join(commands)


def metric_groups() -> dict[str, MetricGroup]:
    """Return every metric that a report can hold, by the title of its section."""
    classify = ClassifyOptions()
    maps = SemanticOptions(per_case=True, per_object=True, boundary=True)
    protocols = [
        MatchingOptions(calibration=True, protocol=name) for name in (None, "lvis", "voc12")
    ]
    rejecting = AnomalyOptions(threshold=0.0)
    of_classifiers = []
    for kind in ("multiclass", "binary", "multilabel"):
        of_classifiers += classification.overall_metrics(kind, 1, classify)
    return {
        "Classification": MetricGroup(
            "See [classify](classify.md#metrics) for the conventions. A rate such "
            "as `recall` is an overall metric\nonly in a binary task, where it is that of the "
            "positive class. `subset_accuracy` and `hamming_loss` are for multi-label tasks.",
            of_classifiers,
            classification.class_metrics(classify),
        ),
        "Boxes, masks and keypoints": MetricGroup(
            "See [detect](detect.md#metrics) for the conventions. "
            "The names follow `--max-dets` and "
            "`--area-ranges`, and so the [protocol](protocols.md).",
            [metric for options in protocols for metric in detection.overall_metrics(options)],
            detection.class_metrics(protocols[0]),
        ),
        "Label maps": MetricGroup(
            "Pixels are counted over all images together. `boundary_iou` needs `--boundary`. The "
            "metrics of cases and surfaces\nneed [`--per-case`](segment.md#case-by-case), and are "
            "averaged over a class's cases and then over the classes.\nThose of objects "
            "need [`--per-object` or `--instance-ids`](segment.md#object-by-object). Overall, "
            "their rates are means over the classes, and their counts are sums.",
            semantic.overall_metrics(maps),
            semantic.class_metrics(maps),
        ),
        "Panoptic segments": MetricGroup(
            "The rules are [panopticapi's](protocols.md#panoptic).",
            panoptic.OVERALL,
            panoptic.PER_CLASS,
        ),
        "Anomaly maps": MetricGroup(
            "Each kind of defect is a class; see [anomaly](anomaly.md#metrics). The metrics of "
            "rejected images need `--threshold`.",
            anomaly.overall_metrics(rejecting),
            anomaly.kind_metrics(rejecting),
        ),
        "Agreement": MetricGroup(
            "These are the metrics of [diff](diff.md). `partner_iou` is for boxes and masks.",
            agreement.overall_metrics(has_partners=True),
            agreement.class_metrics(has_partners=True),
        ),
        "Data sets": MetricGroup(
            "These are the metrics of [data](data.md). One that could not be checked is null.",
            dataset.OVERALL,
            dataset.class_metrics(splits=[]),
        ),
        "Speed": MetricGroup(
            "[speed](speed.md#timing) says how these are measured.",
            [*speed.SIZE, *speed.SPEED, *speed.COMPILING],
            [],
        ),
    }


def metrics_page() -> str:
    """Write metrics.md."""
    sections = []
    described: set[tuple[str, str]] = set()
    for title, group in metric_groups().items():
        sections += [f"## {title}", group.note, *_metric_tables(group, described)]
    introduction = (
        "These names are used in the JSON report and in [gates](gates.md). Write an overall metric "
        "as `map`, and a class's as\n`ap[car]` or `ap[*]`. Rates are fractions from 0 to 1. An "
        "undefined value is `null`. ↑ means that higher is better, and ↓ that lower is."
    )
    return page("Metrics", introduction, *sections)


def _metric_tables(group: MetricGroup, described: set[tuple[str, str]]) -> list[str]:
    """Write a table for each level. A metric in `described` is only named; others are added."""
    overall = {metric.name: metric for metric in group.overall}
    per_class = {metric.name: metric for metric in group.per_class}
    metrics_by_level = {
        "Overall": [metric for name, metric in overall.items() if name not in per_class],
        "Overall and by class": [metric for name, metric in per_class.items() if name in overall],
        "By class": [metric for name, metric in per_class.items() if name not in overall],
    }
    tables = []
    for level, metrics in metrics_by_level.items():
        names_by_meaning: dict[str, list[str]] = {}
        for metric in metrics:
            is_described = (metric.name, metric.meaning) in described
            meaning = "As above" if is_described else _meaning(metric)
            name = f"`{metric.name}`{ARROWS[metric.better]}"
            names_by_meaning.setdefault(meaning, []).append(name)
            described.add((metric.name, metric.meaning))
        rows = [(", ".join(names), meaning) for meaning, names in names_by_meaning.items()]
        if rows:
            tables.append(table((level, "Meaning"), rows))
    return tables


def _meaning(metric: Metric) -> str:
    for pattern, meaning in FAMILIES.items():
        if re.fullmatch(pattern, metric.name):
            return meaning
    return metric.meaning


def warnings_page() -> str:
    """Write warnings.md."""
    # The backticks set the mark of a suspect note apart from its code, as in `code` `*`.
    notes = {f"{code}` `*": text for code, text in SUSPECT_NOTES.items()} | NOTES
    return page(
        "Warnings",
        "evalkit reads unusual input, asks about it, or only notes a fact. The report's `warnings` "
        "holds each case's code.",
        "## Read",
        "The input has one sensible reading, which evalkit takes.",
        _code_table(READS),
        "## Ask",
        "The input has two readings, or contradicts itself. The run is refused with exit status "
        "2, or `InputError`, and the message\nnames the option that decides. An option that you "
        "give is never doubted. Where the evidence is weak, the warning is only a note.",
        "`--allow CODE` scores the input as it is written, and the report marks the warning "
        '`"suspect": true`.\n'
        "[Inputs](inputs.md#how-mistakes-are-found) says how the evidence is found.",
        _code_table(ASKS),
        "## Note",
        "The number is right. Some notes stop [a gate that they put in doubt]"
        "(gates.md#gates-that-cannot-be-judged). Those with a `*` may point to a mistake:\n"
        "`--strict` refuses them, and from Python they are also Python warnings.",
        _code_table(dict(sorted(notes.items()))),
    )


def _code_table(meanings: Mapping[str, str]) -> str:
    return table(("Code", "Meaning"), [(f"`{code}`", text) for code, text in meanings.items()])
