"""Telling a file that was saved by another convention from a model that is poor."""
