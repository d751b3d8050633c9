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
    return msgspec.json.format(msgspec.json.encode(document).decode())
