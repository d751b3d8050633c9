"""From the findings to the report, its pictures and the files that were asked for."""
