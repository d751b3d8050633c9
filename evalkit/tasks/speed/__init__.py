"""How fast a model is, and how much arithmetic and memory it takes."""
