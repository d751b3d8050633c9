"""A history for the terminal, as a page and as JSON."""
