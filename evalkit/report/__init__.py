"""The report, how it is stored, and how it is shown."""
