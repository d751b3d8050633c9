"""Kinds of shape, one module each. `catalog.py` lists them."""
