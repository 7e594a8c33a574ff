package preset_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestAKeyFromAFileRotatesAndStaysSecret(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		provider   provider
		with, args string
	}{
		"sendgrid.email": {&sendgrid{}, "from: a@example.com", letter},
		"twilio.sms":     {&twilio{user: "AC1"}, "account_sid: AC1, from: '+15005550006'", sms},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			folder := t.TempDir()
			save := func(key string) {
				if err := os.WriteFile(filepath.Join(folder, "key"), []byte(key+"\n"), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			save("the-old-key")
			listening := httptest.NewServer(&standIn{story: story{provider: c.provider}})
			defer listening.Close()
			cfg, err := config.Parse(filepath.Join(folder, "semel.yaml"),
				fmt.Appendf(nil, `tools: {t: {preset: %s, with: {key: "${file:key}", base_url: %q, %s}}}`, name, listening.URL+"/", c.with))
			if err != nil {
				t.Fatal(err)
			}
			defer cfg.Close()
			send := func() classifier.Verdict {
				request, err := cfg.Tools["t"].Driver.Prepare(intent.Call{Key: "k", Args: intent.NewArgs([]byte(c.args))})
				if err != nil {
					t.Fatal(err)
				}
				return request.Send(t.Context()).Verdict
			}
			if verdict := send(); verdict != classifier.Fatal {
				t.Fatalf("with the old key the verdict is %s", verdict)
			}
			cfg = must.Get(cfg.Rotate(map[string]string{filepath.Join(folder, "key"): goodKey}))(t)
			must.Equal(t, "the verdict with the new key", send(), classifier.Succeeded)
			if said := cfg.Secrets.Scrub("the-old-key " + goodKey); strings.Contains(said, "key") {
				t.Errorf("a key is no secret: %s", said)
			}
		})
	}
}
