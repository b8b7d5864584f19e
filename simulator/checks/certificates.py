"""The check on bad certificates."""

from collections.abc import Iterator

from simulator.checks.check import EVERY_REVISION, Finding, check
from simulator.checks.siblings import Siblings
from simulator.journal.index import JournalIndex


@check(
    "verifies-certificates",
    "handshake",
    "MUST",
    EVERY_REVISION,
    "https://www.rfc-editor.org/rfc/rfc9110.html#section-4.3.4",
    fix="Leave TLS verification on, host names included. For a private authority, trust its certificate instead.",
    unmet="the client met no bad certificate",
)
def verifies_certificates(index: JournalIndex, siblings: Siblings) -> Iterator[Finding]:
    """Sends nothing to a server whose certificate is expired, untrusted or for another host."""
    for each in index.tls_events:
        if each.event == "accepted":
            yield Finding("fail", f"sent a request, though the certificate {each.flaw}", (each,))
        elif each.is_about_bad_certificate and (each.alert or each.certificate == "untrusted"):
            yield Finding("pass", f"refused a certificate that {each.flaw}", (each,))
        elif each.is_about_bad_certificate:
            message = "it sent nothing, but gave no reason, so it may not trust the authority at all"
            yield Finding("not-observable", message, (each,))
