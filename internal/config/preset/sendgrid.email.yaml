# Sources:
#   [spec]    github.com/twilio/sendgrid-oai, spec/yaml/tsg_mail_v3.yaml
#   [id]      https://www.twilio.com/docs/sendgrid/glossary/x-message-id
#   [sender]  https://twilio.com/docs/api/errors/60222
summary: Send an email through SendGrid.
with:
  - {name: key, about: an API key that may send mail, variable: SENDGRID_KEY, secret: true}
  - {name: from, about: "a verified sender's address with no name, such as help@example.com", variable: SENDGRID_FROM, pattern: '^[^\s@<>]+@[^\s@<>]+$'}
  - {name: base_url, default: "https://api.sendgrid.com"}
tool:
  description: Send an email. Give text, html or both.
  input:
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
  http: # [spec] It takes no idempotency key.
    url: $(base_url)/v3/mail/send
    headers: {Authorization: Bearer $(key)}
    body:
      personalizations:
        - to: "{{ (type(args.to) == string ? [args.to] : args.to).map(a, {'email': a}) }}"
          # [spec] This stays with the mail's activity, where the owner can look for it.
          custom_args: {semel: "{{ key }}"}
      from: {email: $(from)}
      subject: "{{ args.subject }}"
      content: # Unconfirmed: plain text must come first.
        - "{{ args.?text.optMap(v, {'type': dyn('text/plain'), 'value': v}) }}"
        - "{{ args.?html.optMap(v, {'type': dyn('text/html'), 'value': v}) }}"
  reference: response.headers["x-message-id"] # [id]
  result: '{?"id": response.headers[?"x-message-id"]}'
  classify:
    - when: response.status == 202 && response.text.trim() == "" # [spec]
      verdict: succeeded
    - when: response.status < 400
      verdict: unknown
    # Unconfirmed: a 429 was not processed.
    - when: response.status == 429 || response.status == 403 && "retry-after" in response.headers
      verdict: transient
    # [spec] A bad key, a missing permission or a wrong address. [sender] A sender that is not verified is a 403.
    - when: response.status in [401, 403, 404, 405]
      verdict: fatal
    # [spec] An error names its field. Unconfirmed: that of a malformed sender is one of these.
    - when: >-
        response.status == 400 && response.text.matches(r'"field":\s*"from(\.email)?"')
      verdict: fatal
  # There is no lookup. Unconfirmed: the activity feed is a paid extra, and lags.
  about: [args.to]
  same_effect:
    key: "[(type(args.to) == string ? [args.to] : args.to).map(a, string(a).lowerAscii()).sort(), args.subject]"
    within: 1h
