# Sources:
#   [spec]    github.com/slackapi/slack-api-specs, web-api/slack_web_openapi_v2.json
#   [sdk]     npm @slack/web-api 8.8.0: WebClient.js, and the types of chat and conversations
#   [text]    https://api.slack.com/docs/attachments/
summary: Post a message to Slack.
with:
  - {name: key, about: "a bot token with chat:write, and channels:history for lookups", variable: SLACK_KEY, secret: true}
  - {name: base_url, default: "https://slack.com"}
tool:
  description: Post a message to a Slack channel, or reply in a thread. It cannot mention anyone.
  input:
    type: object
    additionalProperties: false
    required: [channel, text]
    properties:
      channel: {type: string, minLength: 1, maxLength: 100, description: "The channel's id, such as C0123ABCD."}
      text: {type: string, minLength: 1, maxLength: 8000}
      thread_ts: {type: string, pattern: '^[0-9]+\.[0-9]+$', description: "The ts of the thread's first message."}
  http: # [spec] It takes no idempotency key.
    url: $(base_url)/api/chat.postMessage
    headers: {Authorization: Bearer $(key)}
    body:
      channel: "{{ args.channel }}"
      # [text] These three would let an agent's words become a mention or a disguised link.
      text: "{{ args.text.replace('&', '&amp;').replace('<', '&lt;').replace('>', '&gt;') }}"
      thread_ts: "{{ args.?thread_ts }}"
      unfurl_links: false
      unfurl_media: false
      metadata: {event_type: semel_intent, event_payload: {key: "{{ key }}"}} # [sdk]
  reference: response.body.ts
  result: '{"channel": response.body.channel, "ts": response.body.ts}'
  classify:
    # [sdk] A refusal is a 200 too, with ok: false.
    - when: response.status == 200 && response.body.ok == true && size(response.body.ts) > 0
      verdict: succeeded
    # [sdk] [spec] Unconfirmed: the spelling ratelimited.
    - when: response.status == 429 || response.status == 200 && response.body.error in ["rate_limited", "ratelimited"]
      verdict: transient
    # [spec]
    - when: response.status == 200 && response.body.error in ["channel_not_found", "not_in_channel", "is_archived", "msg_too_long", "no_text", "restricted_action"]
      verdict: semantic
    # [spec] Unconfirmed: the last three.
    - when: >-
        response.status == 200 && response.body.error in ["not_authed", "invalid_auth", "account_inactive", "token_revoked",
        "no_permission", "org_login_required", "token_expired", "missing_scope", "not_allowed_token_type"]
      verdict: fatal
    # Any other error stays in doubt. Unconfirmed: internal_error and fatal_error can follow the effect.
    - when: response.status < 400
      verdict: unknown
    # [sdk] The API itself uses only 200 and 429, so these come from a wrong address or from something in between.
    - when: response.status in [401, 403, 404]
      verdict: fatal
  # [sdk] Both lists give metadata on request. Unconfirmed: history is newest first, and leaves out replies.
  # There is no absent: one page is read, and a message can be deleted.
  lookup:
    http:
      url: "$(base_url)/api/conversations.{{ has(args.thread_ts) ? 'replies' : 'history' }}?channel={{ args.channel }}&ts={{ args.?thread_ts }}&include_all_metadata=true&limit=200"
    found: response.body.ok == true && response.body.messages.exists(m, m.?metadata.?event_payload.?key.orValue("") == key)
    result: '{"channel": args.channel, "ts": response.body.messages.filter(m, m.?metadata.?event_payload.?key.orValue("") == key)[0].ts}'
  same_effect:
    key: '[args.channel, args.?thread_ts.orValue(""), args.text]'
    within: 10m
