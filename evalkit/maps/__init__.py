"""What label maps and anomaly maps have in common."""
