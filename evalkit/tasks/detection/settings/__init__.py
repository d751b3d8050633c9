"""What a user can choose, and how it is parsed. Nothing here imports NumPy."""
