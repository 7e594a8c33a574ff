package httptool_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// mount replaces a secret as Kubernetes does, by renaming a link to a new folder.
func mount(t *testing.T, folder, value string) {
	version, err := os.MkdirTemp(folder, "..v")
	must.NoError(t, err)
	write(t, version, "secret", value+"\n")
	must.NoError(t, os.Symlink(version, filepath.Join(folder, "..next")))
	must.NoError(t, os.Rename(filepath.Join(folder, "..next"), filepath.Join(folder, "..data")))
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
			folder, issue := t.TempDir(), issuing("")
			mount(t, folder, old)
			must.NoError(t, os.Symlink(filepath.Join("..data", "secret"), filepath.Join(folder, "secret")))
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
			driver, named := declareIn(t, folder, p.URL, declaration), declareIn(t, folder, p.URL, declaration+", account: main")
			early, namedEarly := prepare(t, driver, args), prepare(t, named, args)

			mount(t, folder, fresh)
			teststack.Eventually(t, "the digest to change", func() bool { return prepare(t, driver, args).Digest() != early.Digest() })
			if reply := send(t, driver, args); !carried(fresh) || !strings.HasSuffix(reply.Detail, "[redacted] [redacted]") {
				t.Errorf("after the change: %+v", reply)
			}
			if early.Send(t.Context()); !carried(old) {
				t.Error("a request did not carry the secret that its digest covers")
			}
			teststack.Eventually(t, "the account's new secret", func() bool {
				send(t, named, args)
				return carried(fresh)
			})
			if prepare(t, named, args).Digest() != namedEarly.Digest() {
				t.Error("the digest changed in spite of the account")
			}
		})
	}
}

func TestLookupThatBeganBeforeARotationProvesNothing(t *testing.T) {
	t.Parallel()
	folder, p := t.TempDir(), serve(t, nil)
	write(t, folder, "secret", "one-account")
	driver := declareIn(t, folder, p.URL, `http: {url: BASE, headers: {X-Key: "${file:secret}"}}, timeout: 1m, lookup: {http: {url: BASE}, found: false, absent: true}`)
	ask := func(began time.Time) classifier.Finding {
		ctx, cancel := context.WithDeadline(t.Context(), began.Add(time.Minute))
		defer cancel()
		return driver.Lookup(ctx, callWith("{}")).Finding
	}
	began, digest := time.Now(), prepare(t, driver, "{}").Digest()
	write(t, folder, "secret", "another-account")
	teststack.Eventually(t, "the digest to change", func() bool { return prepare(t, driver, "{}").Digest() != digest })
	if finding := ask(began); finding != classifier.Inconclusive {
		t.Errorf("got %v", finding)
	}
	teststack.Eventually(t, "a later lookup to count", func() bool { return ask(time.Now()) == classifier.Absent })
}
