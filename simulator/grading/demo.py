"""Plays one profile twice: with the naive client, and with the careful one."""

import asyncio

from simulator.grading.cases import play_case
from simulator.grading.driver import DEFAULT_TIMEOUT, InProcess
from simulator.host import CAREFUL, NAIVE, Safeguards
from simulator.host.driver import Driver
from simulator.profile.profile import Profile
from simulator.protocol.jsonrpc import Json
from simulator.reports.demo_conversation import Take

# The naive client has no deadlines, so this only sets how long the audience watches it hang.
_NAIVE_TIMEOUT = 1.5


async def play_demo(profile: Profile, transport: str) -> tuple[Take, Take]:
    """Both at once, each against a server of its own."""
    return await asyncio.gather(
        _play(profile, transport, NAIVE, _NAIVE_TIMEOUT), _play(profile, transport, CAREFUL, DEFAULT_TIMEOUT)
    )


async def _play(profile: Profile, transport: str, safeguards: Safeguards, timeout: float) -> Take:
    last_seq = 0
    outcome_seqs: list[int] = []

    def on_entry(entry: Json) -> None:
        nonlocal last_seq
        last_seq = entry["seq"]

    case = await play_case(
        profile,
        transport,
        InProcess(Driver(safeguards)),
        timeout=timeout,
        on_entry=on_entry,
        on_outcome=lambda _: outcome_seqs.append(last_seq),
    )
    return Take(case, outcome_seqs)
