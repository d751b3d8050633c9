"""`evalkit diff` for label maps."""
