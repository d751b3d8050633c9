"""Evaluate classifiers, detectors and segmenters from files, exactly and fast."""

__version__ = "0.1.0"
