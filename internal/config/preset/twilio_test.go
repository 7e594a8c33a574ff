package preset_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/semelhq/semel/intent"
)

// twilio has one account, AC1, with one number.
type twilio struct {
	journal
	user string
}

func twilioError(status, code int) answer {
	return answer{status: status, body: object{"code": code, "status": status, "message": "It was refused.", "more_info": fmt.Sprint("https://twilio.example/errors/", code)}}
}

func (s *twilio) serve(r *http.Request) answer {
	switch user, password, _ := r.BasicAuth(); {
	case user != s.user || password != goodKey:
		return twilioError(401, 20003)
	case r.Method != http.MethodPost || r.URL.Path != "/2010-04-01/Accounts/AC1/Messages.json":
		return twilioError(404, 20404)
	case !readForm(r) || r.PostFormValue("To") == "" || r.PostFormValue("Body") == "":
		return twilioError(400, 21604)
	case r.PostFormValue("From") != "+15005550006":
		return twilioError(400, 21606)
	}
	s.record("%s: %s", r.PostFormValue("To"), r.PostFormValue("Body"))
	return answer{status: 201, body: object{"sid": fmt.Sprint("SM", len(s.journal)), "account_sid": "AC1", "status": "queued", "error_code": nil}}
}

const sms = `{"to": "+14155550100", "body": "1+1 &To=+2"}`

func TestTwilioSMS(t *testing.T) {
	const ok, failed, dead, unknown = intent.Succeeded, intent.Failed, intent.Dead, intent.Unknown
	text := one("+14155550100: 1+1 &To=+2")
	says := func(status, code int) []fault { return []fault{{instead: twilioError(status, code)}} }
	// YAML takes the bare number for an integer, which would lose its plus.
	tell(t, "twilio.sms", "account_sid: AC1, from: +15005550006", sms, func() provider { return &twilio{user: "AC1"} }, map[string]story{
		"a text":               {state: ok, posts: 1, effects: text, reference: "SM1", result: `"status":"queued"`, again: sms},
		"a local number":       {args: `{"to": "555-0100", "body": "x"}`, state: failed, code: "invalid_args"},
		"a lost reply":         {faults: []fault{lostReply}, state: unknown, posts: 1, effects: text, again: sms},
		"a 500 afterwards":     {faults: []fault{{true, twilioError(500, 20500)}}, state: unknown, posts: 1, effects: text},
		"a rate limit":         {faults: says(429, 20429), state: ok, posts: 2, effects: text},
		"a bad key":            {key: "a-wrong-key", state: dead, code: "fatal", posts: 1},
		"a wrong account":      {faults: says(404, 20404), state: dead, code: "fatal", posts: 1},
		"a bad sender":         {faults: says(400, 21606), state: dead, code: "fatal", posts: 1},
		"a malformed sender":   {faults: says(400, 21212), state: dead, code: "fatal", posts: 1},
		"another's sender":     {faults: says(400, 21660), state: dead, code: "fatal", posts: 1},
		"a 403 that says when": {faults: []fault{forbiddenForNow}, state: ok, posts: 2, effects: text},
		"a bad recipient":      {faults: says(400, 21211), state: failed, code: "semantic", posts: 1},
		"a 201 that failed":    {faults: []fault{refuse(201, object{"sid": "SM1", "status": "failed"})}, state: unknown, posts: 1},
		"a 201 with no entry":  {faults: []fault{refuse(201, "{}")}, state: unknown, posts: 1},
	})
}

func TestTwilioWithAnAPIKey(t *testing.T) {
	tell(t, "twilio.sms", "account_sid: AC1, key_sid: SK1, from: '+15005550006'", sms, func() provider { return &twilio{user: "SK1"} }, map[string]story{
		"a text": {state: intent.Succeeded, posts: 1, effects: one("+14155550100: 1+1 &To=+2")},
	})
}
