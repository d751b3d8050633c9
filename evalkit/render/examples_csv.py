"""The worst examples as one CSV file."""

from evalkit.render.csv import as_csv
from evalkit.render.options import RenderOptions
from evalkit.report.data import ReportData


def render(report: ReportData, style: RenderOptions) -> str:
    """The rows of every list of examples. The first column says which list a row is from."""
    tables = [table for table in report.tables if table.role == "examples"]
    rows = [{"list": table.name} | row for table in tables for row in table.rows]
    shown_columns = [column.name for table in tables for column in table.columns]
    all_keys = [key for row in rows for key in row]  # rows also hold values that no table shows
    return as_csv(dict.fromkeys(["list", *shown_columns, *all_keys]), rows)
