"""From options to tasks."""
