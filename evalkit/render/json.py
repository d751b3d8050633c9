"""A report as JSON: one line for each metric, class or curve, so that it reads and diffs well."""

from typing import Any

import msgspec
from msgspec.structs import asdict

from evalkit.render.options import RenderOptions
from evalkit.render.tables.verdicts import verdict_line
from evalkit.report.data import ReportData

# The file begins with these, in this order.
FIRST_FIELDS = (
    "schema_version",
    "task",
    "settings",
    "counts",
    "metrics",
    "classes",
    "warnings",
    "gates",
    "intervals",
    "comparison",
    "slices",
)
# Earlier releases wrote the same schema version without these, so the schema does not require them.
LATER_FIELDS = (
    "slices",
    "name",
    "leaderboard",
    "models",
    "runs",
    "inputs",
    "sweep",
    "commit",
    "date",
    "advice",
)
# What the schema says of each field of the report.
DESCRIPTIONS = {
    "schema_version": "Later releases may add keys within a version.",
    "task": "The command that evaluated.",
    "settings": "What was computed and how the input was read, with the `device` and `backend` "
    "that really ran, and whether the `native` core was in use.",
    "counts": "How much was scored. For boxes and masks, `images_read`, `objects_read` and "
    "`detections_read` say how much the files held.",
    "metrics": "The overall metrics by name. Rates are fractions, and an undefined value is null.",
    "classes": "For each class, its `id`, `name`, `support` and metrics.",
    "warnings": "`affects` lists what a gate would be refused on, unless the warning is `allowed`.",
    "gates": "Each gate's verdict and checks, with the `source` file that it came from.",
    "verdict": "The verdict on all gates, or null without gates.",
    "intervals": "The 95% intervals. `class_id` is null for an overall metric.",
    "comparison": "With --baseline: the `differences`, the tested `class_means`, and in `flips` up "
    "to 1,000 samples that got better and as many that got worse.",
    "slices": "Each slice, with its own metrics, classes, intervals and comparison.",
    "advice": "The sentence on the step that would gain most. Its wording may change.",
    "name": "The model's name, from --name or a leaderboard.",
    "inputs": "The file names of the `predictions` and the `truth`, without their folders.",
    "sweep": "With a page, --errors or thresholds: about 100 `thresholds`, each class's `tp` and "
    "`fp` at each, and the `option` that applies one.",
    "leaderboard": "With --models or compare: the `leader`, whose report this is, and the "
    "`recommended` model.",
    "models": "The ranked models, the best first. `pareto` lists the costs on whose front a model "
    "lies, and `details` has its own settings and warnings.",
    "runs": "With --runs or --folds, the results of each run.",
    "commit": "As --commit gave it.",
    "date": "As --date gave it, in ISO 8601.",
    "fingerprint": "What a baseline must share: a hash of the `truth` and its `version`, hashes by "
    "id and by class name in `views`, and the names of some `settings`.",
    "tables": "Further results by `name`: `by_size`, `by_iou`, `by_batch_size`, `latency`, "
    "`layers`, `mistakes_by_class`, and those that options ask for.",
    "confusion": "`cells` are [true, predicted, count], with positions in `labels`. Cells of 0 are "
    "left out.",
    "curves": "x is recall for `pr`, and the false positive rate for `roc`. `class_id` is null for "
    "the mean.",
    "definitions": "Each metric's label and unit, and which way is better.",
    "display": "Which metrics the terminal and the page show first.",
}


class VerdictSummary(msgspec.Struct):
    """The verdict line. It is made from `gates` and `warnings`, and is not read back."""

    passed: bool
    suspected_mistakes: list[str]
    message: str


def render(report: ReportData, style: RenderOptions) -> str:
    """The whole report, whatever the style."""
    fields = dict.fromkeys(FIRST_FIELDS) | asdict(report)
    fields["verdict"] = _verdict(report)
    return render_fields(fields)


def render_fields(fields: dict[str, Any]) -> str:
    """A JSON object with these fields, and a line for each item of their values."""
    entries = [f'  "{field}": {_block(value)}' for field, value in fields.items()]
    document = "{\n" + ",\n".join(entries) + "\n}\n"
    # The same JSON, spelled so that a CI system cannot take it for a command in its log.
    return document.replace("##", "#\\u0023")


def _verdict(report: ReportData) -> VerdictSummary | None:
    if not report.gates:
        return None
    return VerdictSummary(not report.blocked, report.suspected_mistakes, verdict_line(report))


def _block(value: Any) -> str:
    """The value of a top-level field, with a line for each of its items."""
    if isinstance(value, msgspec.Struct):
        value = asdict(value)
    if value and isinstance(value, dict):
        lines = [f"    {_line(key)}: {_line(item)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + "\n  }"
    if value and isinstance(value, list):
        return "[\n" + ",\n".join(f"    {_line(item)}" for item in value) + "\n  ]"
    return _line(value)


def _line(value: Any) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:  # a file or class name that is not valid Unicode
        import json

        return json.dumps(msgspec.to_builtins(value))


def schema() -> str:
    """The report's JSON Schema, which `make generate` publishes."""
    generated = msgspec.json.encode(msgspec.json.schema(ReportData))
    generated = generated.replace(b"ReportData", b"Report")  # its name in the published schema
    document: dict[str, Any] = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    document |= msgspec.json.decode(generated)

    report = document["$defs"]["Report"]
    report["required"] = [
        field for field in ReportData.__struct_fields__ if field not in LATER_FIELDS
    ]
    verdict = msgspec.json.schema(VerdictSummary | None)
    document["$defs"] |= verdict.pop("$defs")
    report["properties"]["verdict"] = verdict
    for field, properties in report["properties"].items():
        properties["description"] = DESCRIPTIONS[field]
    return msgspec.json.format(msgspec.json.encode(document).decode())
