"""The I/O behind `--upstream`: its processes, and its HTTP connections."""
