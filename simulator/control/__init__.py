"""The control API and the web timeline. Faults never touch them."""
