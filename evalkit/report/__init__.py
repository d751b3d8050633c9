"""The report's data, how it is stored, and its fingerprint."""
