package preset_test

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/semelhq/semel/intent"
)

const (
	letter = `{"to": "ann@example.com", "subject": "Hi & bye", "text": "{{ key }}"}`
	// reworded is the same letter, as a model might write it a second time.
	reworded = `{"to": ["Ann@example.com"], "subject": "Hi & bye", "text": "Hello"}`
	toMany   = `{"to": ["ann@example.com", "bo@example.com"], "subject": "S", "html": "<p>", "text": "T"}`
	smuggled = `{"to": "ann@example.com, eve@example.com", "subject": "S", "text": "T"}`
)

var tagText = regexp.MustCompile(`^[\w-]{1,256}$`)

type resend struct {
	journal
	stored map[string]stored
}

func resendError(status int, name, message string) answer {
	return answer{status: status, body: object{"statusCode": status, "name": name, "message": message}}
}

func (s *resend) serve(r *http.Request) answer {
	var mail struct {
		From, Subject, Text, HTML string
		To                        any
		Tags                      []struct{ Name, Value string }
	}
	switch {
	case !hasBearer(r):
		return resendError(403, "invalid_api_key", "API key is invalid")
	case r.Method != http.MethodPost || r.URL.Path != "/emails":
		return resendError(404, "not_found", "No such endpoint.")
	case !readJSON(r, &mail) || mail.From == "" || mail.To == nil || mail.Subject == "" || mail.Text+mail.HTML == "":
		return resendError(422, "missing_required_field", "A field is missing.")
	}
	for _, tag := range mail.Tags {
		if !tagText.MatchString(tag.Name) || !tagText.MatchString(tag.Value) {
			return resendError(400, "validation_error", "A tag is wrong.")
		}
	}
	key, request := r.Header.Get("Idempotency-Key"), fmt.Sprint(mail)
	if first, seen := s.stored[key]; seen && key != "" {
		if first.request != request {
			return resendError(409, "invalid_idempotent_request", "The payload differs.")
		}
		return first.answer
	}
	s.record("%s to %v: %s|%s|%s", mail.From, mail.To, mail.Subject, mail.Text, mail.HTML)
	a := answer{status: 200, body: object{"id": fmt.Sprint("mail-", len(s.journal))}}
	s.stored = map[string]stored{key: {request, a}}
	return a
}

func TestResendEmail(t *testing.T) {
	const ok, failed, dead = intent.Succeeded, intent.Failed, intent.Dead
	mail := one("Help <help@example.com> to ann@example.com: Hi & bye|{{ key }}|")
	says := func(status int, name, message string) fault {
		return fault{instead: resendError(status, name, message)}
	}
	tell(t, "resend.email", `from: "Help <help@example.com>"`, letter, func() provider { return &resend{} }, map[string]story{
		"an email":             {state: ok, posts: 1, effects: mail, reference: "mail-1", again: reworded},
		"two recipients":       {args: toMany, state: ok, posts: 1, effects: one("Help <help@example.com> to [ann@example.com bo@example.com]: S|T|<p>")},
		"a smuggled recipient": {args: smuggled, state: failed, code: "invalid_args"},
		"a smuggled header":    {args: `{"to": "a@example.com", "subject": "S\r\nBcc: eve@example.com", "text": "T"}`, state: failed, code: "invalid_args"},
		"a lost reply":         {faults: []fault{lostReply}, state: ok, posts: 2, effects: mail, reference: "mail-1"},
		"still in flight":      {faults: []fault{lostReply, says(409, "concurrent_idempotent_requests", "Wait.")}, state: ok, posts: 3, effects: mail},
		"a key in use":         {faults: []fault{says(409, "invalid_idempotent_request", "It differs."), says(422, "invalid_parameter", "No.")}, state: intent.Unknown, posts: 2},
		"a 500 afterwards":     {faults: []fault{{true, resendError(500, "application_error", "Oops.")}}, state: ok, posts: 2, effects: mail},
		"rate limits":          {faults: []fault{says(429, "rate_limit_exceeded", "Slower."), says(429, "daily_quota_exceeded", "Later.")}, state: ok, posts: 3, effects: mail},
		"a bad key":            {key: "a-wrong-key", state: dead, code: "fatal", posts: 1},
		"a malformed key":      {faults: []fault{says(400, "validation_error", "API key is invalid")}, state: dead, code: "fatal", posts: 1},
		"a bad sender":         {faults: []fault{says(422, "invalid_from_address", "No.")}, state: dead, code: "fatal", posts: 1},
		"a malformed sender":   {faults: []fault{says(422, "validation_error", "Invalid `from` field.")}, state: dead, code: "fatal", posts: 1},
		"a 403 that says when": {faults: []fault{forbiddenForNow}, state: ok, posts: 2, effects: mail},
		"a bad field":          {faults: []fault{says(400, "validation_error", "Invalid to.")}, state: failed, code: "semantic", posts: 1},
		"odd successes":        {faults: []fault{refuse(200, "<html>"), refuse(200, `{"id": null}`), refuse(204, "")}, state: ok, posts: 4, effects: mail},
	})
}

type sendgrid struct{ journal }

func sendgridError(status int, message string) answer {
	return answer{status: status, body: object{"errors": []object{{"message": message, "field": nil}}}}
}

func (s *sendgrid) serve(r *http.Request) answer {
	type address struct{ Email, Name string }
	var mail struct {
		Personalizations []struct {
			To         []address
			CustomArgs map[string]string `json:"custom_args"`
		}
		From    address
		Subject string
		Content []struct{ Type, Value string }
	}
	switch {
	case !hasBearer(r):
		return sendgridError(401, "authorization required")
	case r.Method != http.MethodPost || r.URL.Path != "/v3/mail/send":
		return sendgridError(404, "not found")
	case !readJSON(r, &mail) || mail.From.Email == "" || mail.Subject == "" || len(mail.Content) == 0 || len(mail.Personalizations) == 0:
		return sendgridError(400, "invalid request")
	}
	for _, envelope := range mail.Personalizations {
		var to []string
		for _, recipient := range envelope.To {
			to = append(to, recipient.Email)
		}
		s.record("%s to %v: %s %v", mail.From.Email, to, mail.Subject, mail.Content)
	}
	return answer{202, "", map[string]string{"X-Message-Id": fmt.Sprint("mail-", len(s.journal))}}
}

func TestSendGridEmail(t *testing.T) {
	const ok, failed, dead, unknown = intent.Succeeded, intent.Failed, intent.Dead, intent.Unknown
	mail := one("help@example.com to [ann@example.com]: Hi & bye [{text/plain {{ key }}}]")
	says := func(status int, message string) []fault { return []fault{{instead: sendgridError(status, message)}} }
	tell(t, "sendgrid.email", "from: help@example.com", letter, func() provider { return &sendgrid{} }, map[string]story{
		"an email":             {state: ok, posts: 1, effects: mail, reference: "mail-1", result: `{"id":"mail-1"}`, again: reworded},
		"two recipients":       {args: toMany, state: ok, posts: 1, effects: one("help@example.com to [ann@example.com bo@example.com]: S [{text/plain T} {text/html <p>}]")},
		"a smuggled recipient": {args: smuggled, state: failed, code: "invalid_args"},
		"a lost reply":         {faults: []fault{lostReply}, state: unknown, posts: 1, effects: mail, again: reworded},
		"a 500 afterwards":     {faults: []fault{{true, sendgridError(500, "internal server error")}}, state: unknown, posts: 1, effects: mail},
		"a rate limit":         {faults: says(429, "too many requests"), state: ok, posts: 2, effects: mail},
		"a bad key":            {key: "a-wrong-key", state: dead, code: "fatal", posts: 1},
		"an unverified sender": {faults: says(403, "access forbidden"), state: dead, code: "fatal", posts: 1},
		"a malformed sender":   {faults: []fault{refuse(400, `{"errors": [{"field": null}, {"field": "from.email"}]}`)}, state: dead, code: "fatal", posts: 1},
		"a bad request":        {faults: says(400, "invalid request"), state: failed, code: "semantic", posts: 1},
		"a bad recipient":      {faults: []fault{refuse(400, `{"errors": [{"field": "personalizations.0.to.0.email"}]}`)}, state: failed, code: "semantic", posts: 1},
		"a 403 that says when": {faults: []fault{forbiddenForNow}, state: ok, posts: 2, effects: mail},
		"too large":            {faults: says(413, "content too large"), state: failed, code: "semantic", posts: 1},
		"a 200":                {faults: []fault{refuse(200, "")}, state: unknown, posts: 1},
		"a 202 with a page":    {faults: []fault{refuse(202, "<html>")}, state: unknown, posts: 1},
	})
}
