package preset_test

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/teststack"
)

var refundParameter = regexp.MustCompile(`^(charge|payment_intent|amount|reason|metadata\[\w+\])$`)

// stripe has one payment, ch_1 or pi_1.
type stripe struct {
	journal
	// status is a new refund's, and then is what it becomes once it has been listed.
	status, then string
	// crashes makes a refund's stored answer a 500. Others is how many newer refunds the payment has.
	crashes bool
	others  int
	// shadowed lists an older, failed refund with the same metadata beside each one.
	shadowed bool
	refunds  []object
	stored   map[string]stored
}

// stored is what a provider keeps under a key.
type stored struct {
	request string
	answer
}

func stripeError(kind, code string) object {
	e := object{"type": kind, "message": "It was refused."}
	if code != "" {
		e["code"] = code
	}
	return object{"error": e}
}

func (s *stripe) serve(r *http.Request) answer {
	switch {
	case !hasBearer(r):
		return answer{status: 401, body: stripeError("invalid_request_error", "")}
	case r.URL.Path != "/v1/refunds":
		return answer{status: 404, body: stripeError("invalid_request_error", "")}
	case r.Method == http.MethodGet:
		return s.list(r)
	case !readForm(r):
		return answer{status: 400, body: stripeError("invalid_request_error", "")}
	}
	for name := range r.PostForm {
		if !refundParameter.MatchString(name) {
			return answer{status: 400, body: stripeError("invalid_request_error", "parameter_unknown")}
		}
	}
	key, request := r.Header.Get("Idempotency-Key"), r.PostForm.Encode()
	if first, seen := s.stored[key]; seen && key != "" {
		if first.request != request {
			return answer{status: 400, body: stripeError("idempotency_error", "")}
		}
		return answer{first.status, first.body, map[string]string{"Idempotent-Replayed": "true"}}
	}
	a := s.create(r)
	s.stored = map[string]stored{key: {request, a}}
	return a
}

func (s *stripe) create(r *http.Request) answer {
	amount, err := strconv.Atoi(cmp.Or(r.PostFormValue("amount"), "5000"))
	switch {
	case err != nil:
		return answer{status: 400, body: stripeError("invalid_request_error", "parameter_invalid_integer")}
	case r.PostFormValue("charge") != "ch_1" && r.PostFormValue("payment_intent") != "pi_1":
		return answer{status: 404, body: stripeError("invalid_request_error", "resource_missing")}
	case amount > 5000:
		return answer{status: 400, body: stripeError("invalid_request_error", "amount_too_large")}
	}
	refund := object{
		"id": fmt.Sprint("re_", len(s.refunds)+1), "object": "refund", "amount": amount, "charge": "ch_1", "payment_intent": "pi_1",
		"status": cmp.Or(s.status, "succeeded"), "metadata": object{"semel": r.PostFormValue("metadata[semel]")},
	}
	s.refunds = append(s.refunds, refund)
	if cmp.Or(s.then, s.status) != "failed" {
		s.record("refund %d", amount)
	}
	if s.crashes {
		return answer{status: 500, body: stripeError("api_error", "")}
	}
	return answer{status: 200, body: refund}
}

func (s *stripe) list(r *http.Request) answer {
	query := r.URL.Query()
	limit, _ := strconv.Atoi(cmp.Or(query.Get("limit"), "10"))
	if limit < 1 || limit > 100 || query.Has("charge") == query.Has("payment_intent") {
		return answer{status: 400, body: stripeError("invalid_request_error", "")}
	}
	data := []object{}
	if query.Get("charge") == "ch_1" || query.Get("payment_intent") == "pi_1" {
		for i := range s.others {
			data = append(data, object{"id": fmt.Sprint("re_other", i), "amount": 1500, "status": "succeeded", "metadata": []any{nil, object{}}[i%2]})
		}
		for _, refund := range slices.Backward(s.refunds) {
			data = append(data, object{"id": refund["id"], "object": "refund", "amount": refund["amount"], "status": refund["status"], "metadata": refund["metadata"]})
			if s.shadowed {
				data = append(data, object{"id": "re_0", "object": "refund", "status": "failed", "metadata": refund["metadata"]})
			}
			refund["status"] = cmp.Or(s.then, refund["status"].(string))
		}
	}
	return answer{status: 200, body: object{"object": "list", "url": "/v1/refunds", "has_more": len(data) > limit, "data": data[:min(limit, len(data))]}}
}

func TestStripeRefund(t *testing.T) {
	const ok, failed, dead, unknown = intent.Succeeded, intent.Failed, intent.Dead, intent.Unknown
	refund := one("refund 1500")
	tell(t, "stripe.refund", "", `{"charge": "ch_1", "amount": 1500}`, func() provider { return &stripe{} }, map[string]story{
		"a refund":                     {state: ok, posts: 1, effects: refund, reference: "re_1", result: `"amount":1500`, again: `{"charge": "ch_1", "amount": 7}`},
		"a payment intent":             {args: `{"payment_intent": "pi_1"}`, state: failed, code: "invalid_args"},
		"a payment intent as a charge": {args: `{"charge": "pi_1"}`, state: failed, code: "invalid_args"},
		"a 403 that says when":         {faults: []fault{forbiddenForNow}, state: ok, posts: 2, effects: refund},
		"an amount with an exponent":   {args: `{"charge": "ch_1", "amount": 15.0e2}`, state: ok, posts: 1, effects: refund},
		"both ids":                     {args: `{"charge": "ch_1", "payment_intent": "pi_1"}`, state: failed, code: "invalid_args"},
		"a misspelled amount":          {args: `{"charge": "ch_1", "amt": 1}`, state: failed, code: "invalid_args"},
		"a lost reply":                 {provider: &stripe{others: 99}, faults: []fault{lostReply}, state: ok, posts: 1, effects: refund, reference: "re_1", result: `"id":"re_1"`},
		"a lost reply on page two":     {provider: &stripe{others: 100}, faults: []fault{lostReply}, state: ok, posts: 2, effects: refund, reference: "re_1"},
		"a lost request":               {provider: &stripe{others: 2}, faults: []fault{lostRequest}, state: ok, posts: 2, effects: refund, reference: "re_1"},
		"a lost refusal":               {args: `{"charge": "ch_1", "amount": 9000}`, faults: []fault{lostReply}, state: failed, code: "semantic", posts: 2},
		"a stored 500":                 {provider: &stripe{crashes: true}, state: ok, posts: 1, effects: refund},
		"pending":                      {provider: &stripe{status: "pending", then: "succeeded"}, state: ok, posts: 1, effects: refund, result: `"status":"succeeded"`},
		"pending, then failed":         {provider: &stripe{status: "requires_action", then: "failed"}, state: failed, posts: 1},
		"beside a failed one":          {provider: &stripe{shadowed: true}, faults: []fault{lostReply}, state: ok, posts: 1, effects: refund, reference: "re_1"},
		"failed at once":               {provider: &stripe{status: "failed"}, state: failed, code: "semantic", posts: 1},
		"a new status":                 {provider: &stripe{status: "on_hold"}, state: unknown, posts: 4, effects: refund},
		"no such charge":               {args: `{"charge": "ch_2"}`, state: failed, code: "semantic", posts: 1},
		"a bad key":                    {key: "a-wrong-key", state: dead, code: "fatal", posts: 1},
		"no permission":                {faults: []fault{refuse(403, stripeError("invalid_request_error", ""))}, state: dead, code: "fatal", posts: 1},
		"a wrong address":              {faults: []fault{refuse(404, "Not Found")}, state: dead, code: "fatal", posts: 1},
		"rate limits": {faults: []fault{refuse(429, stripeError("invalid_request_error", "lock_timeout")), refuse(400, stripeError("invalid_request_error", "rate_limit"))},
			state: ok, posts: 3, effects: refund},
		"a key in use": {faults: []fault{refuse(409, stripeError("idempotency_error", "")), refuse(400, stripeError("idempotency_error", ""))},
			state: ok, posts: 3, effects: refund},
		"a refusal after doubt": {provider: &stripe{others: 100}, faults: []fault{lostReply, refuse(400, stripeError("invalid_request_error", ""))},
			state: unknown, posts: 2, effects: refund},
		"odd successes": {faults: []fault{refuse(200, "<html>"), refuse(200, "{}"), refuse(204, "")}, state: ok, posts: 4, effects: refund},
	})
}

func TestStripeRefundByPaymentIntent(t *testing.T) {
	const args = `{"payment_intent": "pi_1"}`
	tell(t, "stripe.refund", "by: payment_intent", args, func() provider { return &stripe{} }, map[string]story{
		"a lost reply":                 {faults: []fault{lostReply}, state: intent.Succeeded, posts: 1, effects: one("refund 5000"), again: `{"payment_intent": "pi_1", "amount": 7}`},
		"a charge":                     {args: `{"charge": "ch_1"}`, state: intent.Failed, code: "invalid_args"},
		"a charge as a payment intent": {args: `{"payment_intent": "py_1"}`, state: intent.Failed, code: "invalid_args"},
	})
}

func TestStripeRefundNeedsItsIDWhateverElseIsRequired(t *testing.T) {
	t.Parallel()
	client := start(t, teststack.Shared(t), `agents: {bot: {token: token-of-bot, tools: ['*']}}
tools: {refund: {preset: stripe.refund, with: {key: k, base_url: "http://127.0.0.1:1"}, input: {required: [amount]}}}`)
	view := submit(t, client, "a", "refund", `{"amount": 1}`)
	if view.State != intent.Failed || view.Error.Code != intent.CodeInvalidArgs || view.Attempts != 0 {
		t.Errorf("it is %s (%+v) after %d attempts", view.State, view.Error, view.Attempts)
	}
}
