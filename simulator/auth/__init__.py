"""The authorization server and the token check of one simulated server. It approves everyone, and does no I/O."""
