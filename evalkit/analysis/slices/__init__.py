"""Metrics for groups of samples."""
