"""From scores to decisions, counts and rankings, from which the metrics follow."""
