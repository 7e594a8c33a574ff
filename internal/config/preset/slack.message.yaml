# Sources:
#   [spec]    github.com/slackapi/slack-api-specs, web-api/slack_web_openapi_v2.json
#   [sdk]     npm @slack/web-api 8.8.0: WebClient.js, and the types of chat and conversations
#   [text]    https://api.slack.com/docs/attachments/
#   [errors]  github.com/slack-ruby/slack-api-ref, docs.slack.dev/methods/chat.postMessage.json, and the errors common to all methods
#   [split]   https://github.com/slack-ruby/slack-ruby-client/issues/259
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
      # [errors] Slack takes a name too, and a user's id for a direct message. Neither would be a twin of the channel's id, or suit the lookup.
      channel: {type: string, maxLength: 100, pattern: '^[CGD]([0-9][A-Z0-9]*|[A-Z0-9]{8,})$', description: "The channel's id, such as C0123ABCD. A name is refused."}
      # [split] A longer text becomes several messages. Unconfirmed: whether an escaped character counts as one.
      text: {type: string, minLength: 1, maxLength: 4000}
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
    # [sdk] [errors] Limits, a workspace that is being moved, and a request that came cut short.
    - when: >-
        response.status == 429 || response.status == 403 && "retry-after" in response.headers ||
        response.status == 200 && response.body.error in ["rate_limited", "ratelimited", "message_limit_exceeded", "team_added_to_org", "request_timeout"]
      verdict: transient
    # [spec] [errors] The channel, the thread or the content cannot be posted to or with.
    - when: >-
        response.status == 200 && response.body.error in ["channel_not_found", "not_in_channel", "is_archived", "ekm_access_denied",
        "restricted_action", "restricted_action_read_only_channel", "restricted_action_thread_only_channel",
        "restricted_action_non_threadable_channel", "restricted_action_thread_locked", "cannot_reply_to_message",
        "msg_too_long", "no_text", "invalid_arguments", "invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "markdown_text_conflict",
        "too_many_attachments", "attachment_payload_limit_exceeded", "too_many_contact_cards", "missing_file_data",
        "slack_connect_canvas_sharing_blocked", "slack_connect_file_link_sharing_blocked", "slack_connect_lists_sharing_blocked"]
      verdict: semantic
    # [spec] [errors] The token, the app's settings, or a part of the request that no agent writes.
    - when: >-
        response.status == 200 && response.body.error in ["not_authed", "invalid_auth", "account_inactive", "token_revoked", "token_expired",
        "no_permission", "missing_scope", "not_allowed_token_type", "access_denied", "accesslimited", "two_factor_setup_required",
        "org_login_required", "enterprise_is_restricted", "team_access_not_granted", "team_not_found", "messages_tab_disabled",
        "metadata_must_be_sent_from_app", "metadata_too_large", "invalid_metadata_format", "invalid_metadata_schema", "as_user_not_supported",
        "invalid_arg_name", "invalid_array_arg", "invalid_charset", "invalid_form_data", "invalid_post_type", "missing_post_type",
        "deprecated_endpoint", "method_deprecated"]
      verdict: fatal
    # Any other error stays in doubt. [errors] internal_error and fatal_error can follow the effect.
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
    count: size(response.body.messages.filter(m, m.?metadata.?event_payload.?key.orValue("") == key))
    watch: 1h
  about: [args.channel]
  same_effect:
    key: '[args.channel, args.?thread_ts.orValue(""), args.text]'
    within: 10m
