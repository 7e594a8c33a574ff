# The executor that is measured. The benchmark fills in the provider's address.
agents:
  bench: {tools: [refund]}
operators:
  lead: {token: a-token-for-the-benchmark-alone, roles: [finance]}

tools:
  refund:
    description: Refund part or all of an order.
    input:
      type: object
      required: [order, amount]
      additionalProperties: false
      properties:
        order: {type: string, minLength: 1, maxLength: 100}
        amount: {type: integer, minimum: 1}
        after: {type: string}
    http:
      url: REFUND_URL
      body: {order: "{{ args.order }}", amount: "{{ args.amount }}"}
    idempotency: {header: Idempotency-Key, retention: 24h}
    reference: response.body.id
    classify: # neither matches a success, so both are evaluated for every reply
      - {when: "response.status == 402", verdict: semantic, conclusive: true}
      - {when: 'response.body.?status.orValue("") == "failed"', verdict: semantic}
    owner: {role: finance}
    same_effect: {key: args.order}
