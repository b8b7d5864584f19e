summary: A subscription goes dead while the resource goes on changing.
description: >-
  `sim://status` changes every `interval`. After `updates` notifications a subscription is silently forgotten,
  whether it came from `resources/subscribe` or from `subscriptions/listen`. Subscribing again works. A good
  client does not take silence for stillness: it reads the resource now and then, and subscribes again if it has
  missed a change.
legal: false
lesson: Silence on a subscription does not prove that nothing has changed.
params:
  interval: 500ms
  updates: 2
rules:
  - name: tick
    when: {every: "${interval}"}
    do:
      - change:
          resources:
            sim://status:
              text: All is well, at revision ${occurrence}.
  - name: drop
    when: {sent: notifications/resources/updated, nth: "${updates}", per: subscription}
    do: drop_subscriptions
drive:
  params: {interval: 200ms}
  actions:
    - connect
    - {subscribe: "sim://status"}
    - updates: 2
    - updates: 4
