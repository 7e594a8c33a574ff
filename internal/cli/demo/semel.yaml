# One provider behind three contracts, and a tool that tells the customer.
agents:
  support-bot: {tools: ["*"]}
tools:
  refund_with_key:
    description: Refund an order. The amount is in cents.
    http: {url: "PROVIDER/refunds"}
    idempotency: {header: Idempotency-Key, retention: 24h}
    retry: {initial: 200ms}
    approval: {when: "args.amount > 20000"}
    owner: {role: finance}
  refund_with_lookup:
    description: Refund an order. The amount is in cents.
    http: {url: "PROVIDER/refunds", headers: {X-Ref: "{{ key }}"}}
    lookup:
      http: {url: "PROVIDER/records?key={{ key }}"}
      found: size(response.body.data) > 0
      absent: "!response.body.has_more"
      result: response.body.data[0]
      settles_within: 10s
      every: 200ms
    owner: {role: finance}
  refund_with_neither:
    description: Refund an order. The amount is in cents.
    http: {url: "PROVIDER/refunds"}
    owner: {role: finance}
  send_notice:
    description: Tell a customer about an order.
    http: {url: "PROVIDER/notices"}
    owner: {role: finance}
