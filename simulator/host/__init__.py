"""The reference host: a small MCP client that survives the whole catalogue. docs/reference-host.md is its tour.

client         What an application calls. Holds work until a session is ready, and decides what is tried again.
session        All that one handshake negotiated. It is replaced whole, never patched.
negotiation    The probe, and `initialize`.
rpc            Requests and responses over one link.
links          stdio, Streamable HTTP and HTTP+SSE.
declarations   One session's cached lists.
validation     What is checked before the application sees it.
subscriptions  Keeping notifications coming.
pool           Ready sessions.
safeguards     The switches. All off is the naive client.
driver         The client behind the driver protocol, for `grade` and `demo`.
"""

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
