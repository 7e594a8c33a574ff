# One provider behind three contracts, and a tool that tells the customer.
agents:
  support-bot: {tools: ["*"]}
tools:
  refund_with_key:
    http: {url: "PROVIDER/refunds"}
    idempotency: {header: Idempotency-Key, retention: 24h}
    retry: {initial: 200ms}
    owner: {role: finance}
  refund_with_lookup:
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
    http: {url: "PROVIDER/refunds"}
    owner: {role: finance}
  send_notice:
    http: {url: "PROVIDER/notices"}
    owner: {role: finance}
