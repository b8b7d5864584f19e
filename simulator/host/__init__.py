"""The reference host: a small MCP client that survives the whole catalogue. docs/reference-host.md is its tour."""

from simulator.host.client import Client
from simulator.host.errors import (
    DeadlineExceeded,
    HostError,
    InvalidResponse,
    NotOffered,
    ProtocolError,
    SessionLost,
    ToolError,
    TransportError,
    Unauthorized,
)
from simulator.host.options import Limits, Options
from simulator.host.pool import Pool
from simulator.host.safeguards import CAREFUL, NAIVE, Safeguards

__all__ = [
    "CAREFUL",
    "NAIVE",
    "Client",
    "DeadlineExceeded",
    "HostError",
    "InvalidResponse",
    "Limits",
    "NotOffered",
    "Options",
    "Pool",
    "ProtocolError",
    "Safeguards",
    "SessionLost",
    "ToolError",
    "TransportError",
    "Unauthorized",
]
