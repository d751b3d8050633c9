"""From stored maps to pairs of label maps: what colours, channels and scores stand for."""
