"""Explaining a result on request: mistakes, thresholds and calibration."""
