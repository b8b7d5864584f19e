summary: There is no registration endpoint.
description: >-
  As with Entra, only a client that is known beforehand can sign in, here `test-client`. A good client uses a
  configured client id, or says that one is needed. It never goes on with an empty one.
legal: true
lesson: Without registration, use a configured client id or ask for one.
extends: oauth
auth:
  registration: false
drive:
  - {connect: true, expect: either}
variants:
  forbidden:
    summary: The registration endpoint answers 403, in plain text.
    auth:
      registration: true
    rules:
      - name: refuse
        when: {endpoint: register}
        do: {reply: {status: 403, body: Forbidden}}
