# The tools of the stored databases. Old ones are finished with this file, so only add to it.
# PROVIDER and HOOK stand for the test's own servers.
notify: [{events: [semel.plan.stalled], webhook: {url: HOOK, secret: a-secret}}]
x-call: &call {url: PROVIDER/pay, headers: {X-Ref: "{{ key }}"}}
x-tool: &tool {http: *call, timeout: 2m, retry: {initial: 10ms, max: 10ms}, breaker: false, reference: response.body.id}
x-key: &key {header: Idempotency-Key, retention: 3650d}
x-lookup: &lookup
  http: {url: "PROVIDER/records?key={{ key }}"}
  pending: response.status == 202
  found: size(response.body.data) > 0
  every: 50ms
workers: {billing: {token: billing, tools: [worked]}}
budgets: {daily: {tools: [budgeted], sum: args.amount, max: 150, window: 24h, over: hold}}
tools:
  pay: {<<: *tool, same_effect: {key: args.order}, undo: {tool: reverse, args: {order: "{{ args.order }}-undo"}, automatic_when: args.amount < 500}}
  reverse: *tool
  guarded: {<<: *tool, approval: {}}
  keyed: {<<: *tool, idempotency: *key}
  paused: {<<: *tool, idempotency: *key, approval: {when: args.amount > 500}, owner: {review_within: 1ms}}
  asked: {<<: *tool, lookup: *lookup, classify: [{when: response.status == 202, verdict: pending}]}
  lined: {<<: *tool, order_by: '"one"'}
  note: {sql: {query: "SELECT $1::text AS noted", params: [args.order]}, timeout: 2m}
  budgeted: *tool
  countersigned: {<<: *tool, approval: {approvers: 2, amend: [amount]}}
  personal: {<<: *tool, about: [args.order]}
  hooked: {<<: *tool, webhook: {verify: {hmac: a-secret, header: X-Signature}, reference: event.body.id, found: event.body.paid}}
  worked: {worker: billing}
