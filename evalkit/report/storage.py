"""A JSON report that an earlier run wrote."""

from typing import Any

import msgspec
from msgspec.structs import replace

from evalkit.errors import InputError, short_repr
from evalkit.io.source import Source
from evalkit.report.data import SCHEMA_VERSION, ReportData, Table

FIX = "Give a report as -o report.json wrote it."


def is_report(source: Source) -> bool:
    return (
        source.kind == "json" and source.head.startswith("{") and source.has_key("schema_version")
    )


def read_report(source: Source) -> ReportData:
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
        _check_references(report)
    except (msgspec.ValidationError, LookupError) as error:
        reason = f"it lacks {error}" if isinstance(error, LookupError) else str(error)
        raise InputError(f"the report is damaged: {reason}.", file=path, fix=FIX) from None
    return _migrated(report)


def _migrated(report: ReportData) -> ReportData:
    """Earlier releases gave an ONNX model the `dtype` of its first input, even of token ids."""
    settings = report.settings
    if settings.get("kind") == "onnx" and "float" not in str(settings.get("dtype")):
        types = (str(entry).partition(":")[2] for entry in settings.get("inputs") or ())
        dtype = next((name for name in types if "float" in name), "float32")
        return replace(report, settings=settings | {"dtype": dtype})
    return report


def _check_references(report: ReportData) -> None:
    """What the schema cannot say: that each part names only what the others hold."""
    declared, display = report.declared, report.display
    overall = {
        *report.metrics,
        *display.compared,
        *(n for view in display.summary for n in view.columns),
    }
    per_class = {
        "support",
        *display.compared_by_class,
        *(n for view in display.class_views for n in view.columns),
    }
    per_class |= {*next(iter(report.classes), {}), *filter(None, [display.weakest_by])} - {
        "id",
        "name",
    }
    _check_table(Table("", "", [declared[name] for name in overall], [report.metrics]))
    if report.classes:
        _check_table(Table("", "", [declared[name] for name in per_class], report.classes))
    ids = {None: None} | dict(
        msgspec.convert([(r["id"], r["name"]) for r in report.classes], list[tuple[int | str, str]])
    )
    for part in report.slices:
        if [row["id"] for row in part.classes] != [row["id"] for row in report.classes]:
            raise LookupError(f"the classes of {part.name}")
        own = replace(report.within(part), intervals=part.intervals, comparison=part.comparison)
        _check_references(
            replace(own, slices=[], tables=[], confusion=None, runs=[], models=[], leaderboard=None)
        )
    for run in report.runs:
        if [row["id"] for row in run.classes] != [row["id"] for row in report.classes]:
            raise LookupError(f"the classes of {run.name}")
    if (report.models or report.leaderboard) and (
        not report.leaderboard or report.leaderboard.leader not in [m.name for m in report.models]
    ):
        raise LookupError("the leader among its models")
    for table in report.tables:
        _check_table(table)
    for entry in (*report.intervals, *(report.comparison.differences if report.comparison else ())):
        _ = declared[entry.metric], ids[entry.class_id]
    for counts in report.sweep.classes if report.sweep else ():
        if report.sweep and not len(counts.tp) == len(counts.fp) == len(report.sweep.thresholds):
            raise LookupError(f"a count for each threshold of {ids[counts.class_id]}")
    if report.confusion:
        for row, column, count in report.confusion.cells:
            if (
                not 0 <= min(row, column) <= max(row, column) < len(report.confusion.labels)
                or count < 1
            ):
                raise LookupError(f"a label for the confusion cell {[row, column, count]}")


def _check_table(table: Table) -> None:
    for column in table.columns:
        values: list[Any] = [row[column.name] for row in table.rows]
        if column.unit != "text":
            numbers = msgspec.convert(values, list[float | None])
            if any(number is not None and number - number for number in numbers):
                raise LookupError(f"a finite {column.name}")
