"""What the values in label maps stand for, and signs that they were saved by another convention."""
