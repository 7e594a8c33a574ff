package preset_test

import (
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
)

// With another digest, an attempt in doubt would lose its key's guarantee at an upgrade. With another key, a success would lose its twins.
func TestDigestsAndKeysNeverChange(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ preset, with, args, digest, key string }{
		{"stripe.refund", "", `{"charge": "ch_1", "amount": 1500}`, "bf73e0d5d613bc150b5af7ff75ae231a", `"ch_1"`},
		{"stripe.refund", "by: payment_intent", `{"payment_intent": "pi_1"}`, "cf7b07e51cfa566a0c627780218be44c", `"pi_1"`},
		{"stripe.refund", "by: charge", `{"payment_intent": "pi_1"}`, "cf7b07e51cfa566a0c627780218be44c", `"pi_1"`}, // It was admitted under the other choice.
		{"slack.message", "", `{"channel": "C0123ABCD", "text": "<a>"}`, "f308face6068f0b4ff4c715626377827", `["C0123ABCD","","<a>"]`},
		{"github.issue", "repo: acme/shop", `{"title": "It broke", "labels": ["bug"]}`, "6c29e8d9332a0dd184ec86163424ed52", `"it broke"`},
		{"resend.email", "from: help@example.com", letter, "181ec607a025c716920da9d41e33e7ea", `[["ann@example.com"],"Hi & bye"]`},
		{"sendgrid.email", "from: help@example.com", letter, "e8e126b2a4ea5c697d17b164ff511ad0", `[["ann@example.com"],"Hi & bye"]`},
		{"twilio.sms", "account_sid: AC1, from: '+15005550006'", sms, "ca0dab284d9c874b21656759ba721f22", `["+14155550100","1+1 &To=+2"]`},
	} {
		text := "tools: {t: {preset: " + c.preset + ", with: {key: " + goodKey + ", base_url: 'http://127.0.0.1:1', " + c.with + "}}}"
		declared := must.Get(config.Parse("semel.yaml", []byte(text)))(t).Tools["t"]
		call := intent.Call{ID: "a", Key: "the-key", Attempt: 1, Args: intent.NewArgs([]byte(c.args))}
		digest, key := must.Get(declared.Driver.Prepare(call))(t).Digest(), must.Get(declared.Policy.Twins.Key(call))(t)
		if digest.String() != c.digest || string(key) != c.key {
			t.Errorf("%s with %s: the digest is %s and the key %s", c.preset, c.args, digest, key)
		}
	}
}
