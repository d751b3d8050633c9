"""Which columns of a table hold the labels and the predictions, and their values."""
