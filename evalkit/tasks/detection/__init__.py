"""Boxes, instance masks and keypoints, which share one matching engine."""
