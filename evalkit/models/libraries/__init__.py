"""The models of optional libraries: Transformers, timm and Ultralytics.

Each is loaded by its own library, and keeps that library's preprocessing and class names.
"""
