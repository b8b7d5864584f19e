"""Carry bytes to the engine and back. They know no step or profile by name.

`lines`, `streamable` and `legacy_sse` hold each transport's rules and do no I/O. `stdio` and `relay` put
the first on a real process; the modules under `web` put all three on real sockets.
"""
