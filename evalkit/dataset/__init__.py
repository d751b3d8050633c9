"""`evalkit data`: checking a data set. It lies above the tasks, since it uses their readers."""
