"""Panoptic segmentation: a segment, of a thing or of stuff, for each pixel."""
