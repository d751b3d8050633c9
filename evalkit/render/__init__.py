"""A report in each output format. Nothing here knows a task."""
