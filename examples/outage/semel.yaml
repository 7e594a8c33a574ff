# The executor of docs/tutorial-on-call.md. `semel dev` supplies the database, NATS and the tokens.
# These tools give up far sooner than the defaults would, so that a night's trouble takes seconds.
listen: 127.0.0.1:18490

tools:
  refund:
    http: {url: "http://127.0.0.1:18491/refunds"}
    idempotency: {header: Idempotency-Key, retention: 24h}
    retry: {attempts: 1}
    breaker: {after: 5, probe: 5m}
    limits: {concurrency: 1}
    owner: {role: finance}

  # This provider has no idempotency key and no lookup for payouts. Its export shows X-Ref.
  payout:
    http: {url: "http://127.0.0.1:18491/payouts", headers: {X-Ref: "{{ intent.id }}"}}
    owner: {role: finance}
