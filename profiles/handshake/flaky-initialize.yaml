summary: The first initialize gets 502, and the next works.
description: >-
  A gateway fails the first attempt to connect, and the server is healthy from then on. A good client waits and
  tries the same transport and era again, since a 502 says nothing of what the server speaks.
legal: true
lesson: A passing failure is no reason to fall back to an older transport.
server:
  versions: handshake
rules:
  - name: fail-once
    when: &first {method: initialize, nth: 1}
    do: &bad-gateway {reply: {status: 502, body: Bad Gateway}}
drive:
  - connect
  - {call: echo, arguments: {text: second try}, has: second try}
variants:
  rate-limited:
    summary: The first initialize gets 429 and Retry-After.
    description: >-
      The first attempt to connect is told to come back in `seconds`, and the server is healthy from then on. A
      good client waits that long, and tries the same transport again.
    lesson: Wait as long as Retry-After says.
    params:
      seconds: 1
    rules:
      - name: fail-once
        when: *first
        do: {reply: {status: 429, headers: {retry-after: "${seconds}"}, body: Too Many Requests}}
  stateless:
    summary: The first server/discover gets 502, and the next works.
    lesson: A passing failure is no reason to fall back to initialize.
    server:
      versions: stateless
    rules:
      - name: fail-once
        when: {method: server/discover, nth: 1}
        do: *bad-gateway
