"""Evaluating batch by batch, in a validation loop and across ranks."""
