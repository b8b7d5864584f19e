"""The simulator against its peers and its targets. docs/benchmarks.md has the method."""
