"""The worst examples as one CSV file; its first column says which list a row is from."""

from evalkit.render.csv import as_csv
from evalkit.render.options import RenderOptions
from evalkit.report.data import ReportData


def render(report: ReportData, style: RenderOptions) -> str:
    tables = [table for table in report.tables if table.role == "examples"]
    rows = [{"list": table.name} | row for table in tables for row in table.rows]
    columns = [column.name for table in tables for column in table.columns]
    return as_csv(dict.fromkeys(["list", *columns, *(key for row in rows for key in row)]), rows)
