summary: Broken tool definitions stand beside the healthy ones.
description: >-
  The list holds one tool with no `inputSchema` and one whose schema has an array at its root. The healthy
  tools still work. A good client drops each broken tool, says so, and keeps the rest.
legal: false
lesson: One bad tool must not take the others down.
params:
  broken:
    no_input_schema: {description: Has no inputSchema.}
    array_root: {description: Takes an array., inputSchema: {type: array, items: {type: string}}}
rules:
  - name: break-tools
    when: {method: tools/list}
    do:
      - change: {announce: false, tools: "${broken}"}
drive:
  - connect
  - {list: tools, has: [echo, list_customers, create_order], lacks: [no_input_schema, array_root, broken]}
  - {call: echo, arguments: {text: still works}, has: still works}
variants:
  no-input-schema:
    summary: One tool has no inputSchema.
    params:
      broken:
        broken: {description: Has no inputSchema.}
  array-root:
    summary: One tool's inputSchema has an array at its root.
    params:
      broken:
        broken: {inputSchema: {type: array, items: {type: string}}}
