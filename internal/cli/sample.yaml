# Semel's configuration. `semel check` says what it guarantees, and `semel dev` runs it.
# ${NAME} is an environment variable, and ${file:PATH} is a file's text.

listen: 127.0.0.1:8470 # if you change this, change the url of the tool ping, below, to match

# `semel serve` needs these two. `semel dev` brings its own unless they are set.
# database: ${DATABASE_URL}
# nats: ${NATS_URL}

# Who may submit intents, and who decides cases. `semel dev` adds an agent and
# an operator of its own, both named dev.
# agents:
#   support-bot: {token: "${BOT_TOKEN}", tools: [refund]}
# operators:
#   finance-lead: {token: "${LEAD_TOKEN}", roles: [finance]}

tools:
  # A harmless first call: it asks this executor whether it is alive.
  #   echo '{"id": "hello-1", "tool": "ping"}' | semel submit --wait 5s
  ping:
    description: Ask Semel whether it is alive.
    effect: read
    http:
      method: GET
      url: http://127.0.0.1:8470/healthz # the address in listen

  # A preset is a ready-made tool: stripe.refund, resend.email, sendgrid.email, slack.message, github.issue
  # or twilio.sms. A key that you write beside it overrides its own, and `semel check --expand` prints the result.
  # announce:
  #   preset: slack.message
  #   with: {key: "${SLACK_KEY}"}

  # A tool with an effect. Point it at your provider, and keep only what that provider promises.
  # As it stands you can try an approval, and then `semel case list`:
  #   echo '{"id": "refund-1042", "tool": "refund", "args": {"charge": "ch_1", "amount": 25000}}' | semel submit
  refund:
    description: Refund part or all of a charge.
    input: # JSON Schema for the arguments
      type: object
      required: [charge, amount]
      properties:
        charge: {type: string}
        amount: {type: integer, minimum: 1}
    timeout: 30s
    http:
      url: https://pay.example/v1/refunds
      # headers: {Authorization: "Bearer ${PAY_KEY}"}
      body:
        charge: "{{ args.charge }}"
        amount: "{{ args.amount }}"
        metadata: {semel: "{{ key }}"}
    reference: response.body.id

    # When a reply is lost, Semel asks the provider what it did, and only then a person.
    lookup:
      http: {url: "https://pay.example/v1/refunds?charge={{ args.charge }}"}
      found: response.body.data.exists(r, r.metadata.?semel.orValue("") == key)

    # Only if the provider honors an idempotency key: a call whose reply was lost is sent again.
    # idempotency: {header: Idempotency-Key, retention: 24h}

    # A second refund of one charge is a duplicate, unless it names the first in repeat_of.
    same_effect: {key: args.charge}
    # Large refunds wait for a person.
    approval: {when: "args.amount > 10000", role: finance}
    # Who is asked when an outcome is in doubt.
    owner: {role: finance, review_within: 4h}
