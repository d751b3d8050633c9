"""The names of the commands, and the task packages behind those that evaluate."""

DIFF = "diff"  # its tasks compare two models, and have no ground truth

# Where a command has several tasks, the first that recognises the ground truth is used.
COMMANDS = {
    "classify": ("classification",),
    "detect": ("detection",),
    "segment": ("panoptic", "detection", "semantic"),
    "anomaly": ("anomaly",),
    "speed": ("speed",),
    DIFF: ("detection.diff", "semantic.diff", "classification.diff"),
}

# These work on saved reports, and have no task.
COMPARE = "compare"  # the configuration can hold gates for it
REPORT = "report"
HISTORY = "history"

INIT = "init"  # it is followed by a command that evaluates

PREDICT = "predict"  # it saves predictions, and has no report
