"""From a HAR file, a journal or a saved list to a profile. `convert.py` shows the stages. It does no I/O."""
