"""Engines at work in a process: their clock, their names, their ports and their journal file."""
