"""A report as JSON: one line for each metric, class or curve, so that it reads and diffs well."""

from typing import Any

import msgspec

from evalkit.core.report import Report
from evalkit.render.grids import Style
from evalkit.render.judgement import headline

LATER_FIELDS = ("slices",)  # reports of the same version were written without them


class Summary(msgspec.Struct):
    """The verdict line. It is made from `gates` and `warnings`, and is not read back."""

    passed: bool
    suspected_mistakes: list[str]
    message: str


def render(report: Report, style: Style) -> str:
    fields = msgspec.structs.asdict(report) | {"verdict": _verdict(report)}
    entries = (f'  "{field}": {_block(value)}' for field, value in fields.items())
    # The same text, spelled so that a CI log cannot take it for a command.
    return ("{\n" + ",\n".join(entries) + "\n}\n").replace("##", "#\\u0023")


def _verdict(report: Report) -> Summary | None:
    if not report.gates:
        return None
    return Summary(not report.blocked, report.suspected_mistakes, headline(report))


def _block(value: Any) -> str:
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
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
    """The report's JSON Schema, which `make schema` publishes."""
    document: dict[str, Any] = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    document |= msgspec.json.schema(Report)
    document["$defs"]["Report"]["required"] = [
        field for field in Report.__struct_fields__ if field not in LATER_FIELDS
    ]
    verdict = msgspec.json.schema(Summary | None)
    document["$defs"] |= verdict.pop("$defs")
    document["$defs"]["Report"]["properties"]["verdict"] = verdict
    return msgspec.json.format(msgspec.json.encode(document).decode())
