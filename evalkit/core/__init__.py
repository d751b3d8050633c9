"""Column types, the report, errors and the array backends."""
