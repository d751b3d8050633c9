"""Confidence intervals, and comparison with a baseline."""
