"""A report as JSON: one line for each metric, class or curve, so that it reads and diffs well."""

from typing import Any

import msgspec

from evalkit.core.report import Report
from evalkit.render.grids import Style

LATER_FIELDS = ("slices",)  # reports of the same version were written without them


def render(report: Report, style: Style) -> str:
    entries = (
        f'  "{field}": {_block(getattr(report, field))}' for field in report.__struct_fields__
    )
    return "{\n" + ",\n".join(entries) + "\n}\n"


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
    return msgspec.json.format(msgspec.json.encode(document).decode())
