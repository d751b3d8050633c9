"""The release, which reports of speed name."""

VERSION = "0.1.0"
