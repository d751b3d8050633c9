"""`evalkit diff` for boxes and instance masks."""
