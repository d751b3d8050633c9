"""How classes that overlap are declared, and how their pixels are coded."""
