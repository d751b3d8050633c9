"""From the fields of objects to columns. Each field has a module, and `catalog.py` lists them."""
