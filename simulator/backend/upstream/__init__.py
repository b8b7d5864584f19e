"""A real server behind the rules. This package does no I/O: the runtime gives it a `Network`."""
