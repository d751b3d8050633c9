"""Read, evaluate and analyse, once for each task."""
