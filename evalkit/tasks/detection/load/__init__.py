"""From what the formats read to checked data: joining, box conventions and shards."""
