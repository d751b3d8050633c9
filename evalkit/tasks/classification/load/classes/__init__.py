"""Classes: their names, their order, and --class-map."""
