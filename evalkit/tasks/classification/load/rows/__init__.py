"""Rows from several files, in another order, or given twice."""
