# Sources:
#   [sdk]     npm twilio 6.3.1: rest/api/v2010/account/message, base/RestException.js, base/RequestClient.js
#   [NNNNN]   https://www.twilio.com/docs/api/errors/NNNNN
summary: Send a text message through Twilio.
with:
  - {name: account_sid, about: "the account's SID, which begins with AC", variable: TWILIO_ACCOUNT_SID, pattern: '^AC\w+$'}
  - {name: key, about: "the account's auth token, or the secret of the API key in key_sid", variable: TWILIO_KEY, secret: true}
  - {name: from, about: "a sender of that account, such as +15005550006", variable: TWILIO_FROM}
  - {name: key_sid, about: "an API key's SID", default: $(account_sid), pattern: '^\w+$'}
  - {name: base_url, default: "https://api.twilio.com"}
tool:
  description: Send a text message (SMS).
  input: # [sdk]
    type: object
    additionalProperties: false
    required: [to, body]
    properties:
      to: {type: string, pattern: '^\+[1-9][0-9]{1,14}$', description: "A phone number with its country code, such as +14155550100."}
      body: {type: string, minLength: 1, maxLength: 1600}
  http: # [sdk] It takes no idempotency key.
    url: $(base_url)/2010-04-01/Accounts/$(account_sid)/Messages.json
    auth: {basic: {user: $(key_sid), password: $(key)}}
    encoding: form
    body: {To: "{{ args.to }}", From: $(from), Body: "{{ args.body }}"}
  reference: response.body.sid
  result: '{"sid": response.body.sid, "status": response.body.status}'
  classify:
    # [sdk] The statuses of a message that Twilio has taken. Unconfirmed: the answer is a 201, so a 200 counts too.
    - when: response.status in [200, 201] && size(response.body.sid) > 0 && response.body.status in ["accepted", "queued", "sending", "sent", "delivered"]
      verdict: succeeded
    - when: response.status < 400
      verdict: unknown
    # [20429] It was not processed.
    - when: response.status == 429 || response.status == 403 && "retry-after" in response.headers
      verdict: transient
    # Unconfirmed: bad credentials are a 401 or 403, and a wrong account a 404.
    - when: response.status in [401, 403, 404]
      verdict: fatal
    # [21212] [21401] [21601] [21603] [21606] [21616] [21659] [21660] [21661] The sender is not one that this account can use.
    - when: response.status == 400 && response.body.code in [21212, 21401, 21601, 21603, 21606, 21616, 21659, 21660, 21661]
      verdict: fatal
  # There is no lookup: [sdk] a message carries nothing of the caller's but its text, and an equal text may be another's.
  about: [args.to]
  same_effect:
    key: "[args.to, args.body]"
    within: 10m
