"""Reading a JSON report that an earlier run wrote, also one of an earlier release."""

import re
from typing import Any

import msgspec
from msgspec.structs import replace

from evalkit.errors import InputError, short_repr
from evalkit.io.source import Source
from evalkit.report.consistency import check_consistency
from evalkit.report.data import SCHEMA_VERSION, ReportData
from evalkit.report.metric_roles import (
    FalseAlarms,
    Hits,
    MachineTime,
    MetricRole,
    Misses,
    Negatives,
    Precision,
    TopK,
)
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
OLD_COSTS = [
    ["latency_p95_ms", "latency_p50_ms", "latency_mean_ms"],
    ["peak_memory_mb"],
    ["params"],
    ["flops"],
]
OLD_FIXES = {"positive": "Name the positive class with --positive, in the baseline's run too."}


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
        report = _with_metric_roles(report, document["definitions"])
        report = _with_costs(report, document["display"])
        check_consistency(report)
    except (msgspec.ValidationError, LookupError) as error:
        reason = f"it lacks {error}" if isinstance(error, LookupError) else str(error)
        raise InputError(f"the report is damaged: {reason}.", file=path, fix=FIX) from None
    return _with_float_dtype(report)


def _with_table_declarations(report: ReportData, stored_tables: list[dict[str, Any]]) -> ReportData:
    """Give the tables of earlier releases, which have no `chart` key, their charts and places."""
    tables = []
    for table, stored in zip(report.tables, stored_tables, strict=True):
        # One release stored the calibration's table with a null chart.
        if "chart" not in stored or (table.name == "reliability" and not table.chart):
            table = replace(table, **OLD_TABLE_FIELDS.get(table.name, {}))
        tables.append(table)
    return replace(report, tables=tables)


def _with_metric_roles(report: ReportData, stored_definitions: list[dict[str, Any]]) -> ReportData:
    """Give the metrics of earlier releases, which have no `role` key, the roles of their names."""
    if any("role" in stored for stored in stored_definitions):
        return report
    definitions = [
        replace(metric, role=_role_by_name(metric.name, report)) for metric in report.definitions
    ]
    fingerprint = replace(report.fingerprint, fixes=OLD_FIXES)
    return replace(report, definitions=definitions, fingerprint=fingerprint)


def _role_by_name(name: str, report: ReportData) -> MetricRole | None:
    negatives: Negatives = None
    if report.sample_noun == "examples":
        negatives = "other_classes"
    elif "image_auroc" in report.metrics and not name.startswith("pixel_"):
        negatives = "no_class"

    if name == "tp":
        return Hits()
    if name == "fn":
        return Misses()
    if name.startswith("missed_"):
        return Misses(out_of=())
    if name == "fp":
        return FalseAlarms(negatives)
    if name == "precision" or name.endswith("_precision"):
        return Precision(negatives)
    if top_k := re.fullmatch(r"top_(\d+)_accuracy", name):
        return TopK(int(top_k[1]))
    if name == "fps" or name.endswith("_ms"):
        return MachineTime()
    return None


def _with_costs(report: ReportData, stored_display: dict[str, Any]) -> ReportData:
    """Give the timings of earlier releases, which have no `costs` key, what `speed` declares."""
    if "costs" in stored_display:
        return report
    costs = [names for names in OLD_COSTS if names[0] in report.metrics]
    report = replace(report, display=replace(report.display, costs=costs))
    if not report.fingerprint.hardware:
        return report
    return replace(report, fingerprint=replace(report.fingerprint, time_settings=["batch_size"]))


def _with_float_dtype(report: ReportData) -> ReportData:
    """Earlier releases gave an ONNX model the `dtype` of its first input, even of token ids."""
    settings = report.settings
    if settings.get("kind") != "onnx" or "float" in str(settings.get("dtype")):
        return report
    input_dtypes = (str(entry).partition(":")[2] for entry in settings.get("inputs") or ())
    dtype = next((name for name in input_dtypes if "float" in name), "float32")
    return replace(report, settings=settings | {"dtype": dtype})
