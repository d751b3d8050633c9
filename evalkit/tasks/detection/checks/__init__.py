"""Warnings about input that can be scored, but may not be what the user meant."""
