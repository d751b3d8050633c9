"""The public functions, `Report`, the accumulators, and the adapters for other frameworks."""
