"""Finding the pictures that are copies of each other, without comparing all pairs."""
