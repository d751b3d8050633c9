"""A table with a row for each box or polygon: CSV, a workbook, Parquet, JSON or a data frame."""
