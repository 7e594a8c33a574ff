# Sources:
#   [sdk]     npm stripe 23.4.0: resources/Refunds, resources/Events, Webhooks.js, shared.d.ts, Error.js, RequestSender.js
#   [keys]    https://docs.stripe.com/idempotency
#   [errors]  https://docs.stripe.com/error-low-level
summary: Refund a Stripe charge or payment intent.
with:
  - {name: key, about: a secret or restricted key that may write refunds, variable: STRIPE_KEY, secret: true}
  # One payment has both ids, and nothing in a request links them. A tool that took either would not see that two refunds are twins.
  - name: by
    default: charge
    choices:
      charge: {example: ch_123, other_prefix: pi}
      payment_intent: {example: pi_123, other_prefix: ch|py}
  - {name: webhook_secret, about: "the signing secret of the endpoint at Stripe, which begins with whsec_", secret: true, enables: webhook}
  - {name: base_url, default: "https://api.stripe.com"}
tool:
  description: Refund part or all of a Stripe payment, named by the id of its $(by).
  input: # [sdk]
    type: object
    additionalProperties: false
    required: [$(by)]
    properties:
      # An empty id would make the lookup list the whole account's refunds.
      # Unconfirmed: Stripe may take one kind of id in the other's field, so the other's prefix is refused.
      $(by): {type: string, pattern: "^[A-Za-z0-9_-]{1,255}$", not: {pattern: "^($(other_prefix))_"}, description: "An id such as $(example)."}
      amount: {type: integer, minimum: 1, maximum: 999999999999999, description: "In the currency's smallest unit, such as cents. Leave it out to refund all that remains."}
      reason: {enum: [duplicate, fraudulent, requested_by_customer], description: With fraudulent Stripe also blocks the card and the email address.}
  http: # [sdk]
    url: $(base_url)/v1/refunds
    headers: {Authorization: Bearer $(key)}
    encoding: form
    # The request, the lookup and the twins' key take either id, so an intent that was admitted under another choice can finish.
    body:
      charge: "{{ args.?charge }}"
      payment_intent: "{{ args.?payment_intent }}"
      # To a schema 1500.0 and 15e2 are integers too, but a form would spell them so.
      amount: "{{ args.?amount.optMap(n, int(n)) }}"
      reason: "{{ args.?reason }}"
      metadata: {semel: "{{ key }}"}
  idempotency: {header: Idempotency-Key, retention: 24h} # [keys]
  reference: response.body.id
  classify:
    # [sdk] A refund has one of five statuses. [keys] The first answer is stored under the key.
    - when: response.status == 200 && response.body.id != "" && response.body.status == "succeeded"
      verdict: succeeded
    - when: response.status == 200 && response.body.id != "" && response.body.status in ["pending", "requires_action"]
      verdict: pending
    - when: response.status == 200 && response.body.id != "" && response.body.status in ["failed", "canceled"]
      verdict: semantic
      conclusive: true
    # [keys] A 500 is stored too, so sending again cannot clear it. The lookup can.
    - when: response.status < 400 || response.status >= 500
      verdict: unknown
    # [sdk] A rate limit can be a 400. [errors] It is applied before the key is looked at, so it is never conclusive.
    - when: response.status == 429 || response.status == 403 && "retry-after" in response.headers || response.body.error.code == "rate_limit"
      verdict: transient
    # [keys] Another request has, or had, this key. Unconfirmed: a 424 may follow an effect, so it is left in doubt.
    - when: response.status in [409, 424] || response.body.error.type == "idempotency_error"
      verdict: unknown
    # [sdk] A bad key, or one without the permission. Unconfirmed: a 404 with no code is a wrong address, not a missing charge.
    - when: response.status in [401, 403] || response.status == 404 && !response.text.contains("resource_missing")
      verdict: fatal
    # [sdk] Stripe asks for another try, which the key makes safe.
    - when: response.headers["stripe-should-retry"] == "true"
      verdict: unknown
    # [errors] A stored refusal. Unconfirmed: this header marks it. If it never comes, the doubt goes to a person.
    - when: response.status in [400, 402, 404] && response.headers["idempotent-replayed"] == "true"
      verdict: semantic
      conclusive: true
  lookup: # [sdk] The list is newest first, filters by either id, and has at most 100 to a page.
    http:
      url: $(base_url)/v1/refunds?limit=100&charge={{ args.?charge }}&payment_intent={{ args.?payment_intent }}
    failed: >-
      response.body.data.exists(r, r.metadata != null && r.metadata.?semel.orValue("") == key) &&
      response.body.data.all(r, r.metadata == null || r.metadata.?semel.orValue("") != key || r.status in ["failed", "canceled"])
    pending: response.body.data.exists(r, r.metadata != null && r.metadata.?semel.orValue("") == key && r.status in ["pending", "requires_action"])
    found: response.body.data.exists(r, r.metadata != null && r.metadata.?semel.orValue("") == key && r.status == "succeeded")
    absent: response.body.has_more == false && !response.text.contains(key)
    result: response.body.data.filter(r, r.metadata != null && r.metadata.?semel.orValue("") == key)[0]
    count: size(response.body.data.filter(r, r.metadata != null && r.metadata.?semel.orValue("") == key && !(r.status in ["failed", "canceled"])))
    watch: 24h
  # [sdk] The events whose object is a refund are refund.created, refund.updated, refund.failed and charge.refund.updated.
  webhook:
    verify: {stripe: $(webhook_secret)}
    key: 'event.body.data.object.object == "refund" ? event.body.data.object.metadata.semel : ""'
    reference: 'event.body.data.object.object == "refund" ? event.body.data.object.id : ""'
    failed: event.body.data.object.object == "refund" && event.body.data.object.status in ["failed", "canceled"]
    pending: event.body.data.object.object == "refund" && event.body.data.object.status in ["pending", "requires_action"]
    found: event.body.data.object.object == "refund" && event.body.data.object.status == "succeeded"
    result: event.body.data.object
  about: [args.$(by)]
  same_effect:
    key: "has(args.charge) ? args.charge : args.payment_intent"
