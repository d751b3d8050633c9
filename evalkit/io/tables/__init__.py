"""CSV, TSV, text, JSON, JSON Lines, Parquet and workbooks as named columns."""
