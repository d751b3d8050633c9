"""The pictures of the worst label maps."""
