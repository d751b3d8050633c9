"""The list of commands that evaluate, with the task packages behind each."""

# Where a command has several tasks, the first that recognises the ground truth is used.
COMMANDS = {
    "classify": ("classification",),
    "detect": ("detection",),
    "segment": ("panoptic", "detection", "semantic"),
    "anomaly": ("anomaly",),
    "speed": ("speed",),
}


COMPARE = "compare"  # it has gates of its own, and no task
