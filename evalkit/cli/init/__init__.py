"""`evalkit init`: from a first run to a configuration, a baseline and a CI job."""
