"""Reading label maps from images and tensors."""
