"""Commands and gates for the model of the fixture `missed_class`."""

FAILING = "recall[1] >= 0.9"
PASSING = "accuracy >= 0.5"
RUN = "classify", "run.npz"
DOUBTFUL = *RUN, "--ignore-index", "0"
