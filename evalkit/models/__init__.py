"""Finding and loading a model."""
