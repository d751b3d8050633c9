"""Counting the parameters and multiply-accumulates (MACs) of a model."""
