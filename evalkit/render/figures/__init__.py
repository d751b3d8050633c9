"""The figures of `--plots`, drawn by matplotlib."""
