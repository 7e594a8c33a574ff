package preset_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
)

// slack has one channel, C1.
type slack struct {
	journal
	// others is how many newer messages have the same text.
	others   int
	messages []object
}

func slackError(code string) object { return object{"ok": false, "error": code} }

func (s *slack) serve(r *http.Request) answer {
	var body object
	switch {
	case !hasBearer(r):
		body = slackError("invalid_auth")
	case r.URL.Path == "/api/chat.postMessage" && r.Method == http.MethodPost:
		body = s.post(r)
	case r.URL.Path == "/api/conversations.history":
		body = s.list(r, "")
	case r.URL.Path == "/api/conversations.replies" && r.URL.Query().Has("ts"):
		body = s.list(r, r.URL.Query().Get("ts"))
	default:
		body = slackError("unknown_method")
	}
	return answer{status: 200, body: body}
}

func (s *slack) post(r *http.Request) object {
	var m struct {
		Channel, Text string
		Thread        string `json:"thread_ts"`
		UnfurlLinks   bool   `json:"unfurl_links"`
		UnfurlMedia   bool   `json:"unfurl_media"`
		Metadata      struct {
			Type    string `json:"event_type"`
			Payload object `json:"event_payload"`
		}
	}
	switch {
	case !readJSON(r, &m):
		return slackError("invalid_json")
	case m.Channel != "C1":
		return slackError("channel_not_found")
	case m.Text == "":
		return slackError("no_text")
	}
	s.record("%s/%s: %s", m.Channel, m.Thread, m.Text)
	message := object{"type": "message", "text": m.Text, "ts": fmt.Sprint("1700000000.00010", len(s.journal)), "thread_ts": m.Thread, "metadata": m.Metadata}
	s.messages = append(s.messages, message)
	return object{"ok": true, "channel": m.Channel, "ts": message["ts"], "message": message}
}

func (s *slack) list(r *http.Request, thread string) object {
	query := r.URL.Query()
	if query.Get("channel") != "C1" {
		return slackError("channel_not_found")
	}
	messages := []object{}
	for range s.others {
		messages = append(messages, object{"type": "message", "text": "Shipped", "ts": "1700000009.000001"})
	}
	for _, m := range slices.Backward(s.messages) {
		listed := object{"type": "message", "text": m["text"], "ts": m["ts"]}
		if query.Get("include_all_metadata") == "true" {
			listed["metadata"] = m["metadata"]
		}
		if m["thread_ts"] == thread {
			messages = append(messages, listed)
		}
	}
	limit, _ := strconv.Atoi(cmp.Or(query.Get("limit"), "100"))
	return object{"ok": true, "messages": messages[:min(limit, len(messages))], "has_more": len(messages) > limit}
}

func TestSlackMessage(t *testing.T) {
	const ok, unknown, args = intent.Succeeded, intent.Unknown, `{"channel": "C1", "text": "Shipped"}`
	const ts, result = "1700000000.000101", `{"channel":"C1","ts":"1700000000.000101"}`
	message, longest := one("C1/: Shipped"), strings.Repeat("é", 4000)
	tell(t, "slack.message", "", args, func() provider { return &slack{} }, map[string]story{
		"a message":                {state: ok, posts: 1, effects: message, reference: ts, result: result, again: args},
		"no mentions":              {args: `{"channel": "C1", "text": "<!channel> &lt;"}`, state: ok, posts: 1, effects: one("C1/: &lt;!channel&gt; &amp;lt;")},
		"a lost reply":             {provider: &slack{others: 150}, faults: []fault{lostReply}, state: ok, posts: 1, effects: message, reference: ts, result: result},
		"a lost reply in a thread": {args: `{"channel": "C1", "text": "Yes", "thread_ts": "1.5"}`, faults: []fault{lostReply}, state: ok, posts: 1, effects: one("C1/1.5: Yes")},
		"a lost reply on page two": {provider: &slack{others: 200}, faults: []fault{lostReply}, state: unknown, posts: 1, effects: message},
		"a lost request":           {provider: &slack{others: 1}, faults: []fault{lostRequest}, state: unknown, posts: 1},
		"an error afterwards":      {faults: []fault{garble(200, slackError("fatal_error"))}, state: ok, posts: 1, effects: message},
		"an error before":          {faults: []fault{refuse(200, slackError("internal_error"))}, state: unknown, posts: 1},
		"no such channel":          {args: `{"channel": "C2", "text": "x"}`, state: intent.Failed, code: "semantic", posts: 1},
		"a channel's name":         {args: `{"channel": "#general", "text": "x"}`, state: intent.Failed, code: "invalid_args"},
		"a name in capitals":       {args: `{"channel": "GENERAL", "text": "x"}`, state: intent.Failed, code: "invalid_args"},
		"a user's id":              {args: `{"channel": "U0123ABCD", "text": "x"}`, state: intent.Failed, code: "invalid_args"},
		"the longest text":         {args: `{"channel": "C1", "text": "` + longest + `"}`, state: ok, posts: 1, effects: one("C1/: " + longest)},
		"a text that would split":  {args: `{"channel": "C1", "text": "` + longest + `!"}`, state: intent.Failed, code: "invalid_args"},
		"a locked thread":          {faults: []fault{refuse(200, slackError("restricted_action_thread_locked"))}, state: intent.Failed, code: "semantic", posts: 1},
		"a barred network":         {faults: []fault{refuse(200, slackError("accesslimited"))}, state: intent.Dead, code: "fatal", posts: 1},
		"other limits":             {faults: []fault{refuse(200, slackError("message_limit_exceeded")), forbiddenForNow}, state: ok, posts: 3, effects: message},
		"a bad key":                {key: "a-wrong-key", state: intent.Dead, code: "fatal", posts: 1},
		"rate limits":              {faults: []fault{refuse(429, slackError("ratelimited")), refuse(200, slackError("rate_limited"))}, state: ok, posts: 3, effects: message},
		"a bare ok":                {faults: []fault{refuse(200, object{"ok": true})}, state: unknown, posts: 1},
		"a page":                   {faults: []fault{refuse(200, "<html>")}, state: unknown, posts: 1},
	})
}
