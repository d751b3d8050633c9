"""Lines, tables and JSON records whose fields the user names with --fields or --truth-fields."""
