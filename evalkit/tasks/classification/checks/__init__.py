"""Warnings that come from the results."""
