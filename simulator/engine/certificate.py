"""What clients made of the server's certificate."""

from simulator.journal.entries import RuleFired, TlsEvent
from simulator.journal.store import Journal
from simulator.profile.settings import Certificate

# A bad certificate is a fault, so it goes by this name wherever a rule would.
RULE = "server.tls"


class CertificateLog:
    def __init__(self, journal: Journal, certificate: Certificate | None) -> None:
        self._journal = journal
        self._certificate = certificate or "valid"
        self.times_met = 0
        self._nearest_miss = "no client began a TLS handshake"

    def note(self, entry: TlsEvent) -> None:
        if entry.is_about_bad_certificate:
            self.times_met += 1
            self._journal.write(RuleFired(occurrence=self.times_met), rule=RULE)
        elif entry.event == "plaintext":
            self._nearest_miss = "the client used plain HTTP"
        elif entry.event == "unnegotiated":
            self._nearest_miss = f"the handshake failed before the certificate was sent: {entry.reason}"
        elif entry.certificate != "valid":
            self._nearest_miss = "the client does not trust the authority, so it would refuse a valid certificate too"
        self._journal.write(entry, rule=RULE if entry.is_about_bad_certificate else None)

    def unfired(self) -> dict[str, str]:
        return {} if self._certificate == "valid" or self.times_met else {RULE: self._nearest_miss}
