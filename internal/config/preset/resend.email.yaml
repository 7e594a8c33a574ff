# Sources:
#   [spec]    github.com/resend/resend-openapi, resend.yaml
#   [sdk]     npm resend 6.45.0
#   [keys]    https://resend.com/docs/dashboard/emails/idempotency-keys
#   [errors]  https://resend.com/docs/api-reference/errors, and error-reference.md in github.com/resend/resend-skills
summary: Send an email through Resend.
with:
  - {name: key, about: an API key that may send, variable: RESEND_KEY, secret: true}
  - {name: from, about: "the sender, such as help@example.com or Help <help@example.com>", variable: RESEND_FROM, pattern: '^[^\r\n]+@[^\r\n]+$'}
  - {name: base_url, default: "https://api.resend.com"}
tool:
  description: Send an email. Give text, html or both.
  input: # [sdk] At most 50 recipients.
    type: object
    additionalProperties: false
    required: [to, subject]
    anyOf: [{required: [text]}, {required: [html]}]
    properties:
      to:
        description: An address with no name, or a list of them.
        anyOf:
          - &address {type: string, maxLength: 254, pattern: '^[^\s@,;<>"]+@[^\s@,;<>"]+$'}
          - {type: array, minItems: 1, maxItems: 50, uniqueItems: true, items: *address}
      subject: {type: string, maxLength: 998, pattern: '^[^\r\n]+$'}
      text: {type: string, minLength: 1}
      html: {type: string, minLength: 1}
  http: # [spec] [sdk]
    url: $(base_url)/emails
    headers: {Authorization: Bearer $(key)}
    body:
      from: $(from)
      to: "{{ args.to }}"
      subject: "{{ args.subject }}"
      text: "{{ args.?text }}"
      html: "{{ args.?html }}"
      tags: [{name: semel, value: "{{ key }}"}]
  idempotency: {header: Idempotency-Key, retention: 24h} # [keys]
  reference: response.body.id
  classify:
    - when: response.status == 200 && size(response.body.id) > 0 # [spec]
      verdict: succeeded
    - when: response.status < 400
      verdict: unknown
    # [errors] Either 409 says that another request has, or had, this key.
    - when: response.status == 409
      verdict: unknown
    # [errors] The rate limit, and the daily and monthly quotas.
    - when: response.status == 429 || response.status == 403 && "retry-after" in response.headers
      verdict: transient
    # [errors] A bad key (400, 401 or 403), a domain that is not verified, a wrong address, or a bad sender.
    - when: response.status in [401, 403, 404, 405] || response.body.name == "invalid_from_address"
      verdict: fatal
    - when: response.status == 400 && response.body.message.startsWith("API key is invalid")
      verdict: fatal
    # Unconfirmed: its users report that a malformed sender can also be a validation_error, which only its words tell from a bad recipient.
    - when: response.status in [400, 422] && response.body.message.startsWith("Invalid `from`")
      verdict: fatal
  # There is no lookup: [sdk] the list of emails leaves out their tags, so nothing in it is this intent's alone.
  about: [args.to]
  same_effect:
    key: "[(type(args.to) == string ? [args.to] : args.to).map(a, string(a).lowerAscii()).sort(), args.subject]"
    within: 1h
