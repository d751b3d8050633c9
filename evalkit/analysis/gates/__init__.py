"""Quality gates: their language, their configuration and their verdicts."""
