"""The exit statuses of the `evalkit` command."""

DONE = 0
GATE_FAILED = 1
BAD_INPUT = 2
BUG = 3
AFTER_SIGNAL = 128  # plus the number of the signal, as shells report it
