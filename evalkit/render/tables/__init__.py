"""A report's tables as text, shared by every format that people read."""
