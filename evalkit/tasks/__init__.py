"""One package for each task. `base.py` has their interface, and `commands.py` lists them."""
