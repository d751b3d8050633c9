"""Finding the splits of a data set, and reading each with the reader of its task."""
