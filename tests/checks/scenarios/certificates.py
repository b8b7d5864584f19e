from simulator.journal.entries import TlsEvent
from tests.checks.scenarios import earns
from tests.harness.memory import Bench

VERIFIES = "verifies-certificates"


@earns(VERIFIES, "fail", "expired", "accepted", None)
@earns(VERIFIES, "pass", "expired", "failed", "certificate_expired")
@earns(VERIFIES, "pass", "untrusted", "failed", "unknown_ca")
@earns(VERIFIES, "pass", "untrusted", "unused", None)
@earns(VERIFIES, "not-observable", "wrong-host", "unused", None)
@earns(VERIFIES, "not-exercised", "wrong-host", "failed", "unknown_ca")
@earns(VERIFIES, "not-exercised", "untrusted", "unnegotiated", None)
@earns(VERIFIES, "not-exercised", "valid", "failed", "unknown_ca")
def shakes_hands(certificate, event, alert):
    bench = Bench({"server": {"tls": certificate}})
    bench.engine.certificate.note(TlsEvent(event=event, certificate=certificate, reason="", alert=alert))
    return bench
