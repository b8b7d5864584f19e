"""The profile language: reading it, checking it, and saying where it is wrong."""
