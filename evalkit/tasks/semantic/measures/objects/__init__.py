"""Lesions, cells and other objects, matched and counted one by one."""
