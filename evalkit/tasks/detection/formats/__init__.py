"""File formats, one module each. `catalog.py` lists them."""
