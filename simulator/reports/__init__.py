"""Readings of a journal, for people and for tools."""
