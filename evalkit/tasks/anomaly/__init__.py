"""Anomaly detection: a score for each pixel, against masks of defects."""
