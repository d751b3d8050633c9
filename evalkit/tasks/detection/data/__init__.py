"""Objects and detections as columns."""
