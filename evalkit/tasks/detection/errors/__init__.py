"""Error analysis, for --errors and the gallery."""
