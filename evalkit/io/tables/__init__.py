"""CSV, TSV, text, JSON, JSON Lines and Parquet as named columns."""
