"""Finding and building the model in a file."""
