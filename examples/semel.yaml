# The executor that the TypeScript example talks to. `semel dev` supplies the database and NATS.
agents:
  support-bot: {token: "${SEMEL_TOKEN}", tools: [refund]}

tools:
  refund:
    description: Refund an order. The amount is in cents.
    input:
      type: object
      required: [order, amount]
      properties:
        order: {type: string}
        amount: {type: integer, minimum: 1}
    http: {url: "${PAY_URL}/refunds"}
    idempotency: {header: Idempotency-Key, retention: 24h}
    same_effect: {key: args.order}
    owner: {role: finance}
