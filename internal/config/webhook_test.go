package config_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/driver/reply"
	"github.com/semelhq/semel/internal/driver/webhook"
)

const hookSecret = "whsec_MDEyMzQ1Njc4OWFiY2RlZmdoaWprbG1u"

func hookedTool(hook string) []byte {
	return []byte(`tools: {pay: {http: {url: "https://pay.example"}, reference: response.body.id, webhook: {` + hook + `}}}`)
}

func receiverOf(t *testing.T, hook string) *webhook.Receiver {
	t.Helper()
	return must.Get(config.Parse("semel.yaml", hookedTool(hook)))(t).Webhooks["pay"]
}

func readSigned(r *webhook.Receiver, secret, body string) (reply.Event, error) {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return r.Read(http.Header{"Sig": {fmt.Sprintf("%x", mac.Sum(nil))}, "Topic": {"payouts"}}, []byte(body), time.Now())
}

// The signatures were made by the npm packages standardwebhooks 1.4.2, stripe 23.4.0 and
// @octokit/webhooks-methods 6.0.0, and the one in base64 by OpenSSL.
func TestSignaturesMadeByOthersAreVerified(t *testing.T) {
	const body = `{"type":"paid","city":"Köln"}`
	signedAt := time.Unix(1700000000, 0)
	for name, c := range map[string]struct {
		verify, header, signature, another string
		isTimed                            bool
	}{
		"standard": {"standard: SECRET", "Webhook-Signature", "v1,X5e/1Hc8OZfAtHRKsfEPj8/W5iNCfvo6P89nom5r+7A=", "v1,AAAA ", true},
		"stripe":   {"stripe: SECRET", "Stripe-Signature", "t=1700000000,v1=5ba0c0c073d6266cc10ab1b3981aab9143f30337fcce3e7328884927a8808dce", "v1=00,", true},
		"GitHub":   {"hmac: SECRET, header: x-hub-signature-256, prefix: sha256=", "X-Hub-Signature-256", "sha256=b17b3eea7e87d661a7edea1849526fdb039822f389ee73162d8a55afed931ab5", "sha256=00, ", false},
		"base64":   {"hmac: SECRET, header: Sig, encoding: base64", "Sig", "sXs+6n6H1mGn7eoYSVJv2wOYIvOJ7nMWLYpVr+2TGrU=", "AAAA,", false},
	} {
		t.Run(name, func(t *testing.T) {
			isRefused := func(secret, signature, body string, late time.Duration) bool {
				r := receiverOf(t, "key: event.body.key, found: 'true', verify: {"+strings.Replace(c.verify, "SECRET", secret, 1)+"}")
				header := http.Header{"Webhook-Id": {"msg_1"}, "Webhook-Timestamp": {"1700000000"}, c.header: {signature}}
				_, err := r.Read(header, []byte(body), signedAt.Add(late))
				if err != nil && !errors.Is(err, webhook.ErrSignature) {
					t.Fatal(err)
				}
				return err != nil
			}
			must.Equal(t, "as signed", isRefused(hookSecret, c.signature, body, 0), false)
			must.Equal(t, "among several", isRefused(hookSecret, c.another+c.signature, body, 0), false)
			must.Equal(t, "at the tolerance", isRefused(hookSecret, c.signature, body, 5*time.Minute), false)
			must.Equal(t, "stale", isRefused(hookSecret, c.signature, body, 301*time.Second), c.isTimed)
			must.Equal(t, "from the future", isRefused(hookSecret, c.signature, body, -301*time.Second), c.isTimed)
			must.Equal(t, "under another secret", isRefused(hookSecret+"BBBB", c.signature, body, 0), true)
			must.Equal(t, "with another body, which is not JSON", isRefused(hookSecret, c.signature, body+"x", 0), true)
			must.Equal(t, "cut short", isRefused(hookSecret, c.signature[:len(c.signature)-4], body, 0), true)
			must.Equal(t, "unsigned", isRefused(hookSecret, "", body, 0), true)
		})
	}
}

func TestAnEventIsReadAsALookupIs(t *testing.T) {
	r := receiverOf(t, `verify: {hmac: `+hookSecret+`, header: Sig}, key: event.body.key, reference: event.body.id, result: event.body.data,
  failed: event.body.code == 1, pending: event.body.code <= 2, found: 'event.body.code <= 3 && event.headers.topic == "payouts"'`)
	for body, want := range map[string]string{
		`{"code": 1, "key": "k"}`:                              fmt.Sprint(classifier.FailedForGood, " k   false"),
		`{"code": 2, "id": 7}`:                                 fmt.Sprint(classifier.StillPending, "  7  false"),
		`{"code": 3, "id": "r", "data": "` + hookSecret + `"}`: fmt.Sprint(classifier.Found, `  r "[redacted]" false`),
		`{"code": 4, "id": "r", "key": null}`:                  fmt.Sprint(classifier.Inconclusive, "  r  false"),
		`{"code": "3", "key": "k", "id": "a\nb"}`:              fmt.Sprint(classifier.Inconclusive, " k   true"),
	} {
		e := must.Get(readSigned(r, hookSecret, body))(t)
		must.Equal(t, body, fmt.Sprintf("%s %s %s %s %t", e.Finding, e.Key, e.Reference, e.Result, e.Fault != ""), want)
	}
	for body, cause := range map[string]string{"": "empty", "a=b": "not JSON", "{\"a\": \"\xff\"}": "UTF-8"} {
		_, err := readSigned(r, hookSecret, body)
		must.Contain(t, fmt.Sprint(err), cause)
	}
}

func TestAWebhookThatCannotWorkIsRefused(t *testing.T) {
	const rest = ", key: event.body.key, found: 'true'"
	for hook, want := range map[string]string{
		rest[2:]:                                      "webhook.verify: is missing",
		"verify: {stripe: a, hmac: b}" + rest:         "exactly one of",
		"verify: {hmac: a}" + rest:                    "verify.header: is missing",
		"verify: {stripe: a, header: Sig}" + rest:     `unknown key "header"`,
		"verify: {stripe: ''}" + rest:                 "is empty",
		"verify: {standard: whsec_}" + rest:           "holds no key",
		"verify: {standard: 'whsec_!'}" + rest:        "is not base64",
		"verify: {stripe: a}, found: 'true'":          "add key or reference",
		"verify: {stripe: a}, key: args.order":        `"args"`,
		"verify: {stripe: a}, key: event.bod":         `no field "bod"`,
		"verify: {stripe: a}, key: event.headers.Key": "lower case",
	} {
		_, err := config.Parse("semel.yaml", hookedTool(hook))
		must.Contain(t, fmt.Sprint(err), want)
	}
}

func TestAWebhooksSecretRotates(t *testing.T) {
	path := filepath.Join(t.TempDir(), "signing")
	must.NoError(t, os.WriteFile(path, []byte("the-first-one\n"), 0o600))
	cfg := must.Get(config.Parse("semel.yaml", hookedTool(fmt.Sprintf("verify: {hmac: '${file:%s}', header: Sig}, key: event.body.key, found: 'true'", path))))(t)
	r := must.Get(cfg.Rotate(map[string]string{path: "the-second-one"}))(t).Webhooks["pay"]
	must.Equal(t, "an echo", string(must.Get(readSigned(r, "the-second-one", `"the-second-one"`))(t).Result), `"[redacted]"`)
	_, err := readSigned(r, "the-first-one", "{}")
	must.Equal(t, "the old secret is refused", errors.Is(err, webhook.ErrSignature), true)
}

func TestExpandHidesAWebhooksSecret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "semel.yaml")
	must.NoError(t, os.WriteFile(path, []byte("tools: {refund: {preset: stripe.refund, with: {key: sk_test_0123, webhook_secret: s3cr3t}}}"), 0o600))
	text, _, err := config.Expand(path)
	must.NoError(t, err)
	must.Contain(t, string(text), "stripe: redacted-", "watch: 24h")
}

func TestOnlyTheFileGivesAWorkersToolAWebhook(t *testing.T) {
	cfg := must.Get(config.Parse("semel.yaml", []byte(`workers: {w: {token: token-of-the-worker-0123, tools: [pay, other]}}
tools: {pay: {worker: w, webhook: {verify: {hmac: `+hookSecret+`, header: Sig}, key: event.body.key, found: 'true'}}}`)))(t)
	must.Equal(t, "the event's key", must.Get(readSigned(cfg.Webhooks["pay"], hookSecret, `{"key": "k"}`))(t).Key, "k")
	worker := access.Actor{Name: "w", Worker: true}
	declared := must.Get(cfg.Declare(worker, []byte(`{"pay": {}}`)))(t)
	must.DeepEqual(t, declared["pay"].Contract.Webhook, &classifier.Webhook{EscalateAfter: time.Minute})
	_, err := cfg.Declare(worker, []byte(`{"other": {"webhook": {}}}`))
	must.Contain(t, fmt.Sprint(err), "code cannot declare it")
}
