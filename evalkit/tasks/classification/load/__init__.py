"""Reading predictions and labels, and lining them up."""
