"""Folders of small text files, and the words on their lines."""
