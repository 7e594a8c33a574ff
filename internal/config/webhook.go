package config

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/reply"
	"github.com/semelhq/semel/internal/driver/webhook"
)

// signatureSchemes are the keys under webhook.verify that hold a secret.
var signatureSchemes = []string{"standard", "stripe", "hmac"}

// readToolWebhook reads the webhook of a tool that Semel calls itself.
func (d *draft) readToolWebhook(v value) {
	if !v.given() {
		return
	}
	s := v.section()
	if !s.get("key").given() && s.get("reference").given() && !d.own.get("reference").given() && !d.lookup.get("reference").given() {
		s.get("reference").warn("matches no intent, since the tool has no reference; add one to the tool, or add key here")
	}
	if d.own.get("result").given() {
		s.get("result").required("the tool has a result, and without one here a webhook would hand the agent its whole event")
	}
	d.tool.Contract.Webhook = readWebhookPace(v)
	addReceiver(d.tool.Name, v)
}

// readWebhookPace is nil if there is no webhook.
func readWebhookPace(v value) *classifier.Webhook {
	if !v.given() {
		return nil
	}
	return &classifier.Webhook{EscalateAfter: v.section().get("escalate_after").duration(time.Minute, maxDuration)}
}

// addReceiver reads how a tool's events are verified and what they mean, if it has a webhook.
func addReceiver(name string, v value) {
	if !v.given() {
		return
	}
	s := v.section()
	s.known = append(s.known, "escalate_after")
	defer s.done()
	if !s.get("key").given() && !s.get("reference").given() {
		v.fail("does not say which intent an event is about; add key or reference")
	}
	v.config.Webhooks[name] = &webhook.Receiver{
		Verify: readVerifier(s.get("verify").required("say how events are signed, such as {standard: SECRET}")),
		Reader: reply.EventReader{
			Key: s.get("key").expression(eventScope),
			Meaning: reply.Lookup{
				Failed:    s.get("failed").condition(eventScope),
				Pending:   s.get("pending").condition(eventScope),
				Found:     s.get("found").required("say which events show that the effect happened").condition(eventScope),
				Result:    s.get("result").expression(eventScope),
				Reference: s.get("reference").expression(eventScope),
			},
			Secrets: v.secrets,
		},
	}
}

func readVerifier(v value) webhook.Verifier {
	if !v.given() {
		return nil
	}
	s := v.section()
	defer s.done()
	given := slices.DeleteFunc(slices.Clone(signatureSchemes), func(scheme string) bool { return !s.get(scheme).given() })
	if len(given) != 1 {
		v.fail("needs exactly one of %s, with the secret as its value", strings.Join(signatureSchemes, ", "))
		s.known = append(s.known, "header", "encoding", "prefix")
		return nil
	}
	place := s.get(given[0])
	text := strings.TrimSpace(place.credential())
	v.secrets.Add(text, strings.TrimPrefix(text, secretPrefix))
	switch given[0] {
	case "standard":
		return readStandardVerifier(place, text)
	case "stripe":
		return webhook.Stripe(text)
	}
	header := s.get("header").required("name the header that holds the signature")
	if header.given() && !httpguts.ValidHeaderFieldName(header.text("")) {
		header.fail("is no header's name; give one such as X-Signature")
	}
	prefix := s.get("prefix").text("")
	if strings.Contains(prefix, ",") {
		s.get("prefix").fail("cannot hold a comma, which parts one signature from the next; give only what stands just before each")
	}
	encoding := s.get("encoding").oneOf(string(webhook.Hex), string(webhook.Base64))
	return webhook.HMAC(text, header.text(""), prefix, webhook.Encoding(encoding))
}

func readStandardVerifier(v value, text string) webhook.Verifier {
	signing := Webhook{Secret: text}
	if _, err := signing.decodeSecret(); err != nil && strings.HasPrefix(text, secretPrefix) {
		v.fail("is not base64 after whsec_; check that it was copied whole")
	}
	verify, err := webhook.Standard(signing.Key())
	if err != nil {
		v.fail("holds no key; check that it was copied whole")
	}
	return verify
}
