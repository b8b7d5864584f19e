summary: A call needs a scope that the token lacks.
description: >-
  `tool` gets 403 and `insufficient_scope`, while the client holds a refresh token. A good client authorizes again,
  since a refresh cannot widen a scope.
legal: true
lesson: On insufficient_scope, authorize again; a refresh will not do.
extends: oauth
params:
  tool: create_order
tools:
  ${tool}:
    scopes: [orders:write]
drive:
  - connect
  - {call: echo, arguments: {text: before}}
  - {call: create_order, arguments: {item: lamp}, has: Order 1}
variants:
  never-enough:
    summary: A call gets insufficient_scope whatever has been granted.
    description: >-
      A good client gives up after a few tries, and says why.
    lesson: Limit the step-ups for one request.
    rules:
      - name: refuse
        when: {method: tools/call, name: "${tool}"}
        do:
          - reply:
              status: 403
              headers:
                www-authenticate: >-
                  Bearer error="insufficient_scope", scope="mcp orders:write",
                  resource_metadata="${auth.resource_metadata}"
    drive:
      - connect
      - {call: create_order, arguments: {item: lamp}, expect: error}
      - {call: echo, arguments: {text: after}, has: after}
