"""Scores: whether the predictions are scores, of what kind, and how they are merged."""
