"""The metrics of each task, from columns to a report."""
