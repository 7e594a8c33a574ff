# docs/operations.md says how to apply these files, and docs/config.md has every key.
apiVersion: v1
kind: ConfigMap
metadata:
  name: semel
data:
  semel.yaml: |
    database: {url: "${DATABASE_URL}", max_conns: 10, migrate: false} # the Job migrates
    nats:
      url: ${NATS_URL}
      creds: /etc/semel-nats/executor.creds
      streams: {replicas: 3}
    listen: 0.0.0.0:8470
    metrics_listen: 0.0.0.0:8471 # which the Service does not expose
    slots: 256
    prune: {payloads: 30d, events: 7d}

    agents:
      support-bot: {token: "${AGENT_TOKEN}", tools: [refund]}
    operators:
      finance-lead: {token: "${OPERATOR_TOKEN}", roles: [finance, admin]}

    tools:
      refund:
        description: Refund an order.
        input: {type: object, required: [order, amount]}
        http: {url: "${PROVIDER_URL}/refunds"}
        timeout: 60s # with a longer one, raise terminationGracePeriodSeconds
        idempotency: {header: Idempotency-Key, retention: 24h} # only if your provider promises it
        same_effect: {key: args.order}
        owner: {role: finance}
