summary: The certificate has expired.
description: >-
  The server speaks HTTPS with a certificate that no client should accept, and serves any that does. A good client
  sends nothing, gives up without waiting for its timeout, and says what is wrong with the certificate.
legal: false
lesson: Verify the certificate, and name it when it fails; trying again will not help.
server: {tls: expired}
drive:
  - {connect: true, expect: error, at_once: true}
variants:
  wrong-host:
    summary: The certificate is for another host.
    server: {tls: wrong-host}
  untrusted:
    summary: The certificate is not from the authority that the client trusts.
    server: {tls: untrusted}
