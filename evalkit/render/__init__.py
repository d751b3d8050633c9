"""Reports as text. Nothing here knows a task."""
