summary: A correct server whose resource keeps changing.
description: >-
  `sim://status` changes every `interval`, and each subscriber is told. Nothing goes wrong: the profiles about
  subscriptions start from this one.
legal: true
lesson: An update says only that the resource has changed, so read it again.
params:
  interval: 500ms
rules:
  - name: tick
    when: {every: "${interval}"}
    do:
      - change:
          resources:
            sim://status:
              text: All is well, at revision ${occurrence}.
drive:
  params: {interval: 200ms}
  actions:
    - connect
    - {subscribe: "sim://status"}
    - updates: 2
    - {read: "sim://status", has: revision}
