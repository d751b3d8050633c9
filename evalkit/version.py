"""The version of evalkit. Speed reports record it."""

VERSION = "0.3.0"
