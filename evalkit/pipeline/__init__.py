"""Read, evaluate, analyse, and build the report: the same steps for every task."""
