"""The reference pages, written from the declarations of options, metrics, warnings and the API."""

import dataclasses
import inspect
import re
from itertools import groupby

import evalkit
import evalkit.coco
from evalkit.cli.program import ALL_COMMANDS, help_position, options_for
from evalkit.tasks.anomaly import metrics as anomaly
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.tasks.base import HELP_TERMS
from evalkit.tasks.classification import metrics as classification
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.detection.results import metrics as detection
from evalkit.tasks.detection.settings.options import MatchingOptions
from evalkit.tasks.panoptic import metrics as panoptic
from evalkit.tasks.semantic import metrics as semantic
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.speed import metrics as speed
from evalkit.warning_codes import ASKS, NOTES, READS, SUSPECT_NOTES

GENERATED = "<!-- `make generate` writes this page from the source. -->"
TERMS = HELP_TERMS | {
    "gate": "recall[*] >= 0.9",
    "samples": "examples or images",
    "devices": "cpu, cuda, cuda:N or, for speed, mps",
}


def page(title, *parts):
    return "\n\n".join([f"# {title}", GENERATED, *(part.strip() for part in parts)]) + "\n"


def table(header, rows):
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in [header, *rows]]
    return "\n".join(
        [f"| {lines[0]} |", "|---" * len(header) + "|", *(f"| {x} |" for x in lines[1:])]
    )


def as_markdown(help_text):
    return re.sub(
        r"'([^' ]+ [<>]=[^']*|\w+\[\w+\])'|(--[a-z-]+)", lambda m: f"`{m[1] or m[2]}`", help_text
    )


def options_page():
    commands = {}  # by what a row says
    for command in ALL_COMMANDS:
        for option in options_for(command).values():
            if option.flags != ():
                usage = (
                    f"`{', '.join(option.flags or [option.flag])} {option.metavar}".strip() + "`"
                )
                text = option.describe(TERMS) + " Repeatable." * option.repeatable
                row = help_position(option), option.heading, usage, as_markdown(text)
                commands.setdefault(row, []).append(command)
    sections = []
    for (_, heading), rows in groupby(sorted(commands), key=lambda row: row[:2]):
        cells = [(row[2], _listed(commands[row]), row[3]) for row in rows]
        sections += [f"## {heading}", table(("Option", "Commands", "What it does"), cells)]
    introduction = (
        "`evalkit COMMAND --help` shows one command's options. An option that cannot apply to "
        "your input is refused,\nnever ignored. In [Python](api.md) the options are keywords."
    )
    return page("Options", introduction, *sections)


def _listed(commands):
    return "all" if len(commands) == len(ALL_COMMANDS) else ", ".join(commands)


def metric_groups():
    """By title: what to know first, the overall metrics, and the per-class ones."""
    classify, maps = ClassifyOptions(), SemanticOptions(per_case=True, boundary=True)
    protocols = [
        MatchingOptions(calibration=True, protocol=name) for name in (None, "lvis", "voc12")
    ]
    rejecting = AnomalyOptions(threshold=0.0)
    kinds = ("multiclass", "binary", "multilabel")
    return {
        "Classification": (
            "The definitions are scikit-learn's; see [classify](classify.md#metrics). A rate such "
            "as `recall` is an overall metric\nonly in a binary task, where it is that of the "
            "positive class. `subset_accuracy` and `hamming_loss` are for multi-label tasks.",
            [m for kind in kinds for m in classification.overall_metrics(kind, 1, classify)],
            classification.class_metrics(classify),
        ),
        "Boxes, masks and keypoints": (
            "The conventions are pycocotools'; see [detect](detect.md#metrics). Precision, recall, "
            "F1 and the counts are measured at `--conf`.\nThe names follow `--max-dets` and "
            "`--area-ranges`, and so the [protocol](protocols.md).",
            [m for options in protocols for m in detection.overall_metrics(options)],
            detection.class_metrics(protocols[0]),
        ),
        "Label maps": (
            "Pixels are counted over all images together. `boundary_iou` needs `--boundary`. The "
            "metrics of cases and surfaces\nneed [`--per-case`](segment.md#case-by-case), and are "
            "averaged over a class's cases and then over the classes.",
            semantic.overall_metrics(maps),
            semantic.class_metrics(maps),
        ),
        "Panoptic segments": (
            "The rules are [panopticapi's](protocols.md#panoptic).",
            panoptic.OVERALL,
            panoptic.PER_CLASS,
        ),
        "Anomaly maps": (
            "Each kind of defect is a class; see [anomaly](anomaly.md#metrics). The metrics of "
            "rejected images need `--threshold`.",
            anomaly.overall_metrics(rejecting),
            anomaly.kind_metrics(rejecting),
        ),
        "Speed": (
            "[speed](speed.md#timing) says how these are measured.",
            [*speed.SIZE, *speed.SPEED, *speed.COMPILING],
            [],
        ),
    }


def metrics_page():
    sections = []
    for title, (note, overall, per_class) in metric_groups().items():
        levels = {"overall": {m.name for m in overall}, "class": {m.name for m in per_class}}
        rows = [
            (
                f"`{name}`",
                ", ".join(level for level, names in levels.items() if name in names),
                metric.better or "",
                metric.meaning,
            )
            for name, metric in {m.name: m for m in [*overall, *per_class]}.items()
        ]
        sections += [f"## {title}", note, table(("Metric", "Level", "Better", "Meaning"), rows)]
    introduction = (
        "These names are used in the JSON report and in [gates](gates.md). Write an overall metric "
        "as `map`, and a class's as\n`ap[car]` or `ap[*]`. Rates are fractions from 0 to 1. An "
        "undefined value is `null`."
    )
    return page("Metrics", introduction, *sections)


def warnings_page():
    def codes(meanings):
        return table(("Code", "Meaning"), [(f"`{code}`", text) for code, text in meanings.items()])

    notes = {f"{code}` `*": text for code, text in SUSPECT_NOTES.items()} | NOTES
    return page(
        "Warnings",
        "Under default settings, a number from evalkit is the number that you meant. So evalkit "
        "reads the input, asks about it,\nor only notes a fact. Each case has a code. Warnings go "
        "to standard error, and into the report's `warnings`.",
        "## Read",
        "The input has one sensible reading. evalkit takes it, and says so.",
        codes(READS),
        "## Ask",
        "The input has two readings, or contradicts itself. The run is refused with exit status "
        "2, or `InputError`, and the message\nnames the option that decides. An option that you "
        "give is never doubted. Where the evidence is weak, the warning is only a note.",
        "`--allow CODE` scores the input as it is written, and the report marks the warning "
        '`"suspect": true`. It can be set in the\n[configuration](gates.md#configuration). '
        "[Inputs](inputs.md#how-mistakes-are-found) says how the evidence is found.",
        codes(ASKS),
        "## Note",
        "The number is right. Some notes stop [a gate that they put in doubt]"
        "(gates.md#gates-that-cannot-be-judged). Those with a `*` may point to a mistake:\n"
        "`--strict` refuses them, and from Python they are also Python warnings.",
        codes(dict(sorted(notes.items()))),
    )


def _description(value):
    """Its docstring, without the keywords that are a command's options."""
    return (inspect.getdoc(value) or "").partition("\n\nKeyword Args:")[0]


def _call(name, function):
    """Its signature without annotations, with a command's options as `**keywords`."""
    parameters = inspect.signature(function).parameters.values()
    options = _keyword_names(function)
    own = [p.replace(annotation=p.empty) for p in parameters if p.name not in ("self", *options)]
    rest = [inspect.Parameter("keywords", inspect.Parameter.VAR_KEYWORD)] if options else []
    return name + str(inspect.Signature([*own, *rest]))


def _keyword_names(function):
    listed = (inspect.getdoc(function) or "").partition("Keyword Args:")[2]
    return sorted(re.findall(r"^    (\w+): ", listed, re.MULTILINE))


def _keywords(function):
    names = _keyword_names(function)
    return [f"Keywords: {', '.join(f'`{name}`' for name in names)}."] if names else []


def _members(cls):
    """Its public methods and properties, without those inherited from another library."""
    for name, member in inspect.getmembers(cls):
        function = member.fget if isinstance(member, property) else member
        is_own = inspect.isfunction(function) and function.__module__.startswith("evalkit")
        if is_own and not name.startswith("_"):
            usage = name if function is not member else _call(name, function)
            yield f"`{usage}`", " ".join(_description(function).split())


def _entry(name, value):
    heading, description = f"### {name}", _description(value)
    if inspect.isfunction(value):
        return [heading, f"`{_call(name, value)}`", description, *_keywords(value)]
    parts = [heading, description]
    if dataclasses.is_dataclass(value):
        return [*parts, f"Fields: {', '.join(f'`{f.name}`' for f in dataclasses.fields(value))}."]
    if keywords := _keywords(value.__init__):
        call = f"`{_call(name, value.__init__)}`"
        parts = [heading, call, description, _description(value.__init__), *keywords]
    members = list(_members(value))
    return [*parts, table(("Member", "What it does"), members)] if members else parts


def api_page():
    sections = []
    for module in (evalkit, evalkit.coco):
        names = sorted(module.__all__, key=lambda name: (name[0].isupper(), name))
        entries = [part for name in names for part in _entry(name, getattr(module, name))]
        sections += [f"## {module.__name__}", *entries]
    introduction = (
        "[Python](python.md) has examples, and [frameworks](frameworks.md#torchmetrics) describes "
        "`evalkit.torchmetrics`.\nEach keyword is the [option](options.md) of the same name, with "
        "`_` for `-`. The exceptions are `gates` (`--gate`), `args` (`--arg`)\nand "
        "`example_inputs`. `help(evalkit.detect)` describes each keyword."
    )
    return page("The Python API", introduction, *sections)
