# The executors of docker-compose.yml. docs/config.md has every key.
database: ${DATABASE_URL}
nats: ${NATS_URL}
listen: 0.0.0.0:8470

agents:
  support-bot: {token: "${AGENT_TOKEN}", tools: [refund]}
operators:
  finance-lead: {token: "${OPERATOR_TOKEN}", roles: [finance, admin]}

tools:
  refund:
    description: Refund an order.
    input: {type: object, required: [order, amount]}
    http: {url: "${PROVIDER_URL}/refunds"}
    idempotency: {header: Idempotency-Key, retention: 24h} # only if your provider promises it
    same_effect: {key: args.order}
    owner: {role: finance}
