package cli

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/semelhq/semel/internal/cli/drill"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
)

const drillHook = `    webhook:
      verify: {hmac: ` + drillSecret + `, header: X-Signature, prefix: "sha256="}
      key: event.body.key
      found: event.body.type == "paid"
      escalate_after: 2s
`

// drillWebhook gives the webhook trial of a provider that puts a prefix before its signatures.
func drillWebhook(t *testing.T, code int, prefix string) drill.Trial {
	free := must.Get(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	address := free.Addr().String()
	s := newSandbox(t, keepsKeys, func(s *sandbox, provider http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			provider.ServeHTTP(w, r)
			if len(s.Provider.Ledger()) <= 2 { // The ordinary call and the killed one come before the drill's executor serves.
				return
			}
			event := fmt.Sprintf(`{"type": "paid", "key": %q}`, r.Header.Get("X-Ref"))
			mac := hmac.New(sha256.New, []byte(drillSecret))
			mac.Write([]byte(event))
			if _, err := servertest.Send(r.Context(), http.MethodPost, "http://"+address+"/v1/hooks/pay", "", event, "X-Signature", fmt.Sprintf("%s%x", prefix, mac.Sum(nil))); err != nil {
				t.Errorf("sending an event: %v", err)
			}
		})
	})
	must.NoError(t, free.Close())
	trial := s.drill(code, "ppnppnpp", drillHTTP+drillKey+drillHook, s.count(), "--listen", address).Trials[8]
	must.Equal(t, "the last trial", trial.Name, "webhook")
	return trial
}
