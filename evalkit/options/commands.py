"""The names of the commands, and the task packages behind those that evaluate."""

# Where a command has several tasks, the first that recognises the ground truth is used.
COMMANDS = {
    "classify": ("classification",),
    "detect": ("detection",),
    "segment": ("panoptic", "detection", "semantic"),
    "anomaly": ("anomaly",),
    "speed": ("speed",),
}

# These two work on saved reports, and have no task.
COMPARE = "compare"  # the configuration can hold gates for it
REPORT = "report"

PREDICT = "predict"  # it saves predictions, and has no report
