"""Intervals, comparisons and gates. Nothing here knows a task."""
