"""The measures that need the pixels of each structure, and not only their counts."""
