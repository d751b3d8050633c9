"""The parts of the report: metrics, tables, the fingerprint and the results of each image."""
