"""Reading a JSON report that an earlier run wrote, also one of an earlier release."""

from typing import Any

import msgspec
from msgspec.structs import replace

from evalkit.errors import InputError, short_repr
from evalkit.io.source import Source
from evalkit.report.consistency import check_consistency
from evalkit.report.data import SCHEMA_VERSION, ReportData
from evalkit.report.table_charts import (
    BarPerRow,
    DotPerCase,
    LogHistogram,
    NestedBars,
    ReliabilityDiagram,
)

FIX = "Give a report as -o report.json wrote it."

# Earlier releases knew by its name how to show a table. These are the fields that they left out.
OLD_TABLE_FIELDS: dict[str, dict[str, Any]] = {
    "by_size": {"chart": BarPerRow("size", "map")},
    "errors": {"chart": BarPerRow("error", "ap_lost")},
    "by_batch_size": {"chart": BarPerRow("batch_size", "fps")},
    "layers": {
        "chart": NestedBars("module", "time_share", "Own share of the time", "(outside modules)")
    },
    "latency": {
        "chart": LogHistogram("from_ms", "to_ms", "calls", "Milliseconds"),
        "chart_only": True,
    },
    "reliability": {"chart": ReliabilityDiagram("confidence", "accuracy", "count")},
    "cases": {"chart": DotPerCase("class", "case_dice", "state", "missed"), "per_case": True},
    "missed_defects": {"class_columns": ["kind"]},
}


def is_report(source: Source) -> bool:
    """Whether the source looks like a saved report. `read_report` checks it fully."""
    return (
        source.kind == "json" and source.head.startswith("{") and source.has_key("schema_version")
    )


def read_report(source: Source) -> ReportData:
    """The saved report, in the form of this release. Raises `InputError` if it is damaged."""
    path = source.path
    document = source.json()
    if not isinstance(document, dict) or "schema_version" not in document:
        raise InputError("this is not an evalkit report.", file=path, fix=FIX)
    if document["schema_version"] != SCHEMA_VERSION:
        problem = (
            f"its schema_version is {short_repr(document['schema_version'])}, and this evalkit "
            f"reads {SCHEMA_VERSION}."
        )
        raise InputError(problem, file=path, fix="Upgrade evalkit.")
    try:
        report = msgspec.convert(document, ReportData)
        report = _with_table_declarations(report, document.get("tables", []))
        check_consistency(report)
    except (msgspec.ValidationError, LookupError) as error:
        reason = f"it lacks {error}" if isinstance(error, LookupError) else str(error)
        raise InputError(f"the report is damaged: {reason}.", file=path, fix=FIX) from None
    return _with_float_dtype(report)


def _with_table_declarations(report: ReportData, stored_tables: list[dict[str, Any]]) -> ReportData:
    """Give the tables of earlier releases, which have no `chart` key, their charts and places."""
    tables = []
    for table, stored in zip(report.tables, stored_tables, strict=True):
        if "chart" not in stored:
            table = replace(table, **OLD_TABLE_FIELDS.get(table.name, {}))
        tables.append(table)
    return replace(report, tables=tables)


def _with_float_dtype(report: ReportData) -> ReportData:
    """Earlier releases gave an ONNX model the `dtype` of its first input, even of token ids."""
    settings = report.settings
    if settings.get("kind") != "onnx" or "float" in str(settings.get("dtype")):
        return report
    input_dtypes = (str(entry).partition(":")[2] for entry in settings.get("inputs") or ())
    dtype = next((name for name in input_dtypes if "float" in name), "float32")
    return replace(report, settings=settings | {"dtype": dtype})
