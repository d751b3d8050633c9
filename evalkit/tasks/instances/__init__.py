"""The engine that boxes and masks share: rank, pair, match, accumulate."""
