"""Choosing score thresholds, and calibration."""
