package httptool_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/tool"
)

// rotating declares a tool whose file secret has one value, and gives its drivers before and after a rotation to another.
func rotating(t *testing.T, base, declaration, old, fresh string) (before, after tool.Driver) {
	folder := t.TempDir()
	write(t, folder, "secret", old+"\n")
	first := must.Get(config.Parse(filepath.Join(folder, "semel.yaml"), []byte("tools: {pay: {"+strings.ReplaceAll(declaration, "BASE", base)+"}}")))(t)
	next := must.Get(first.Rotate(map[string]string{filepath.Join(folder, "secret"): fresh}))(t)
	return first.Tools["pay"].Driver, next.Tools["pay"].Driver
}

func TestSecretsRotate(t *testing.T) {
	t.Parallel()
	const old, fresh = "the-old-secret", "the-new-secret"
	for name, declaration := range map[string]string{
		"header":   `http: {url: BASE, headers: {Authorization: "Bearer ${file:secret}"}}`,
		"query":    `http: {url: "BASE/?key=${file:secret}"}`,
		"userinfo": `http: {url: "http://semel:${file:secret}@HOST"}`,
		"basic":    `http: {url: BASE, auth: {basic: {user: semel, password: "${file:secret}"}}}`,
		"oauth2":   `http: {url: BASE, auth: {oauth2: {token_url: BASE/token, client_id: semel, client_secret: "${file:secret}"}}}`,
		"preset":   `preset: stripe.refund, with: {key: "${file:secret}", base_url: BASE}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			issue := issuing("")
			p := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/token" {
					issue(w, r)
					return
				}
				w.WriteHeader(http.StatusTeapot)
				_, _ = fmt.Fprint(w, old, " ", fresh)
			})
			// carried reports whether a request since the last call has carried a value.
			read := 0
			carried := func(value string) (found bool) {
				for _, r := range p.requests()[read:] {
					read++
					sent := r.URL.RawQuery + r.Header.Get("Authorization")
					found = found || strings.Contains(sent, value) || strings.Contains(sent, base64.StdEncoding.EncodeToString([]byte("semel:"+value)))
				}
				return found
			}
			const args = `{"charge": "ch_1"}`
			declaration = strings.ReplaceAll(declaration, "HOST", p.Listener.Addr().String())
			before, driver := rotating(t, p.URL, declaration, old, fresh)
			namedBefore, named := rotating(t, p.URL, declaration+", account: main", old, fresh)
			early, namedEarly := prepare(t, before, args), prepare(t, namedBefore, args)
			if prepare(t, driver, args).Digest() == early.Digest() {
				t.Error("the digest does not cover the secret")
			}
			if reply := send(t, driver, args); !carried(fresh) || !strings.HasSuffix(reply.Detail, "[redacted] [redacted]") {
				t.Errorf("after the change: %+v", reply)
			}
			if early.Send(t.Context()); !carried(old) {
				t.Error("a request did not carry the secret that its digest covers")
			}
			send(t, named, args)
			must.Equal(t, "the account's new secret was sent", carried(fresh), true)
			if prepare(t, named, args).Digest() != namedEarly.Digest() {
				t.Error("the digest changed in spite of the account")
			}
		})
	}
}
