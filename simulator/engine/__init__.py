"""Runs rules round the correct server. Synchronous: whatever waits is a generator under one scheduler."""
