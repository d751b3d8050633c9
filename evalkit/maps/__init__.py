"""Pixel maps in folders, single files and tensors: listing, pairing, decoding and counting them.

Label maps, anomaly maps and panoptic segments are all read here. A task describes its maps with a
`MapKind`, gets a `StoredMap` for each, and decides what the values mean.
"""
