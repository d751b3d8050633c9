"""File formats, read into the typed columns of `evalkit.core`."""
