"""Running a model over a DataLoader, into an accumulator."""
