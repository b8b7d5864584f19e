summary: The answer to initialize takes five seconds.
description: >-
  `initialize` is answered after `delay`. Other clients are not held up, and the `server/discover` probe is
  refused at once. A good client gives the handshake a deadline of its own, and holds its calls until it is done.
legal: true
lesson: Nothing but a ping may be sent until initialize is answered, however long that takes.
params:
  delay: 5s
server:
  versions: handshake
rules:
  - name: slow
    when: {method: initialize}
    do:
      - wait: ${delay}
drive:
  params: {delay: 1s}
  actions:
    - together:
        - connect
        - {call: echo, arguments: {text: early}, has: early}
variants:
  stateless:
    summary: The answer to server/discover takes five seconds.
    description: >-
      `server/discover` is answered after `delay`, while other requests are served at once. The server has no
      `initialize` to fall back on. A good client waits for discovery, within a deadline.
    lesson: Slow discovery is not a sign of an older server.
    server:
      versions: stateless
    rules:
      - name: slow
        when: {method: server/discover}
        do:
          - wait: ${delay}
