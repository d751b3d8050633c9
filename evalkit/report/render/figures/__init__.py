"""Charts and gallery images."""
