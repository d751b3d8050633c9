"""Saved reports of one task over time."""
