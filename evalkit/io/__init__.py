"""Files, tensors, tables, images and names: what several tasks read."""
