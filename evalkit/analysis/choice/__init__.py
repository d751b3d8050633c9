"""Choosing among models, and summarising the runs of one."""
