"""The names of the commands, and the task packages behind those that evaluate."""

DIFF = "diff"  # its tasks compare two models, and have no ground truth
DATA = "data"  # its task has no predictions. It uses the others' readers, and so lies above them

# Where a command has several tasks, the first that recognises the ground truth is used.
COMMANDS = {
    "classify": ("tasks.classification",),
    "detect": ("tasks.detection",),
    "segment": ("tasks.panoptic", "tasks.detection", "tasks.semantic"),
    "anomaly": ("tasks.anomaly",),
    "speed": ("tasks.speed",),
    DIFF: ("tasks.detection.diff", "tasks.semantic.diff", "tasks.classification.diff"),
    DATA: ("dataset",),
}

# These work on saved reports, and have no task.
COMPARE = "compare"  # the configuration can hold gates for it
REPORT = "report"
HISTORY = "history"

INIT = "init"  # it is followed by a command that evaluates

PREDICT = "predict"  # it saves predictions, and has no report
