"""Benchmarks: whole processes on seeded synthetic workloads. Run them with `make bench`."""
