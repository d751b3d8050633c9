"""Array backends, devices, threads and ranks."""
