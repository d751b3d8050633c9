"""`evalkit diff` for classifiers."""
