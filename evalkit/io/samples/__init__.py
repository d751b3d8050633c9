"""Which samples a run is about: the join of rows to samples, subsets, shards and repeats."""
