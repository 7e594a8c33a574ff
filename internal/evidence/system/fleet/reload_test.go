package fleet_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

// A reloadable is an executor whose files a test can change.
type reloadable struct {
	*process
	fleet   *fleet
	folder  string
	signals chan os.Signal
	// reloads gets what each reload has changed.
	reloads chan string
}

func (f *fleet) reloadable() *reloadable {
	return &reloadable{fleet: f, folder: f.T.TempDir(), signals: make(chan os.Signal, 1), reloads: make(chan string, 16)}
}

// save replaces a file in one step.
func (r *reloadable) save(name, text string) {
	path := filepath.Join(r.folder, name)
	must.NoError(r.fleet.T, os.WriteFile(path+".new", []byte(text), 0o600))
	must.NoError(r.fleet.T, os.Rename(path+".new", path))
}

func (r *reloadable) start(text string) {
	t := r.fleet.T
	r.save("semel.yaml", servertest.Settings(r.fleet.Stack)+text)
	r.process = &process{servertest.Host(t, must.Get(config.Load(filepath.Join(r.folder, "semel.yaml")))(t), server.Options{
		Host: "here", Reload: r.signals, Reloaded: func(changes []string) { r.reloads <- strings.Join(changes, ", ") },
	})}
}

func (r *reloadable) signal(text string) {
	r.save("semel.yaml", servertest.Settings(r.fleet.Stack)+text)
	r.signals <- syscall.SIGHUP
}

func (r *reloadable) awaitReload(want string) {
	r.T.Helper()
	teststack.Eventually(r.T, "a reload", func() bool { return len(r.reloads) > 0 })
	must.Equal(r.T, "the changes", <-r.reloads, want)
}

func TestAReloadCutsNoCallShort(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	r := f.reloadable()
	child := fmt.Sprintf("pay: {mcp: {tool: pay, command: [%q], env: {%s: %q}}, timeout: 2m}", os.Args[0], asMCPServer, f.Provider.URL()+"/pay")
	r.start(f.callersAndTools(child))
	r.AwaitReady()
	gate := make(chan struct{})
	f.Provider.Script("slow", faulty.HangUntil(gate))
	r.submit("slow", "pay")
	f.AwaitRequests("slow", 1)

	const newToken = "another-0123456789abcdef"
	address, received := receiver(t, 0)
	r.signal(strings.Replace(f.callersAndTools("refund: "+patient), "lead: {token: "+operatorToken, "ann: {token: "+newToken, 1) +
		fmt.Sprintf("slots: 7\nnotify: [{events: [semel.intent.succeeded], webhook: {url: %q, secret: a-signing-secret}}]", address))
	r.awaitReload("notify added, operators.ann added, operators.lead removed, tools.pay removed, tools.refund added")
	must.Equal(t, "the removed operator's request", r.Call(http.MethodGet, "/v1/intents", operatorToken, "", nil), http.StatusUnauthorized)
	r.submit("new", "refund")
	r.AwaitState(newToken, "new", intent.Succeeded)
	must.Equal(t, "the call in flight", r.View(newToken, "slow").State, intent.Running)
	close(gate)
	r.AwaitState(newToken, "slow", intent.Succeeded)
	f.WantCounts("slow", 1, 1)
	teststack.Eventually(t, "the new receiver to hear of both", func() bool { return len(received()) == 2 })

	r.signal("tools: {refund: {htp: {}}}")
	r.awaitSeries(map[string]float64{
		`semel_config_reloads_total{result="taken"}`: 1, `semel_config_reloads_total{result="refused"}`: 1, "semel_config_change_refused": 1,
		"semel_config_keys_needing_restart": 1, "semel_slots": 256, "semel_refused_tokens_total": 1,
		`semel_outcomes_total{code="",state="succeeded",tool="refund"}`: 1,
	})
	r.submit("after", "refund")
	r.AwaitState(newToken, "after", intent.Succeeded)
	must.Contain(t, r.Logged(), `"keys":["slots"]`, `semel.yaml:4: tools.refund: unknown key \"htp\"`, `"route":"/v1/intents"`)
	must.Equal(t, "a token is in the log", strings.Contains(r.Logged(), operatorToken), false)
}

func TestARotationLeavesAnUnsignalledEditOut(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	r := f.reloadable()
	r.save("key", "the-first-key")
	const pay = `pay: {http: {url: PAY, headers: {X-Key: "${file:key}"}}`
	r.start(f.callersAndTools(pay + "}"))
	r.AwaitReady()
	r.save("semel.yaml", servertest.Settings(f.Stack)+f.callersAndTools(pay+", approval: {}}"))
	r.save("key", "the-second-key")
	r.awaitReload("tools.pay changed")
	r.submit("a", "pay")
	r.until("a", intent.Succeeded)
	must.Equal(t, "the key", f.Provider.Requests("a")[0].Header.Get("X-Key"), "the-second-key")

	r.signals <- syscall.SIGHUP
	r.awaitReload("tools.pay changed")
	must.Equal(t, "once signalled", r.submit("b", "pay").State, intent.Held)
}

func TestChangesOfConfigurationAreInTheTrail(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	pool := f.Pool(t)
	awaitTrail := func(revisions string) {
		t.Helper()
		teststack.Eventually(t, "the trail to be "+revisions, func() bool {
			var got string
			err := pool.QueryRow(t.Context(), f.Expand(`SELECT string_agg(concat_ws(' ', subject, detail, nullif(tool, '')), '; ' ORDER BY at, id)
				FROM {schema}.audit, {schema}.configuration WHERE action = 'configure' HAVING bool_or(id LIKE 'act-' || revision || '%' AND
					at = (SELECT max(at) FROM {schema}.audit WHERE action = 'configure'))`)).Scan(&got)
			return err == nil && got == revisions
		})
	}
	const budget = "budgets: {daily: {tools: [pay], max: 0, window: 1h, over: refuse}}\n"
	first, text := f.reloadable(), f.callersAndTools("pay: "+patient)
	first.start(text)
	trail := "configuration first recorded"
	awaitTrail(trail)
	first.signal(text + budget)
	trail += "; budgets.daily added"
	awaitTrail(trail)
	must.Equal(t, "under the new budget", first.submit("a", "pay").Error.Code, intent.CodeOverBudget)
	must.Contain(t, first.Logged(), `"action":"configure","subject":"budgets.daily"`)
	first.Kill()

	// Two executors that start with one change record it once. A new secret cannot be told, since no trace of the old one is stored.
	for range 2 {
		f.reloadable().start(strings.Replace(f.callersAndTools("pay: "+keyed), agentToken, "another-0123456789abcdef", 1) + budget)
	}
	awaitTrail(trail + "; tools.pay changed pay")
}

// newCertificate returns a certificate for loopback with its key, and a client that trusts only it.
func newCertificate(t *testing.T) (text string, client *http.Client) {
	key := must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	return string(cert) + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(key))(t)})),
		&http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

func TestTheListenersCertificateReloads(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	r := f.reloadable()
	first, trustsFirst := newCertificate(t)
	second, trustsSecond := newCertificate(t)
	r.save("me.pem", first)
	metrics := fmt.Sprintf("127.0.0.1:%d", teststack.FreePort(t))
	r.start("tls: {cert: me.pem, key: me.pem}\nmetrics_listen: " + metrics)
	secured := strings.Replace(r.URL, "http:", "https:", 1)
	status := func(client *http.Client, path string) int {
		response, _ := servertest.Do(client, must.Get(servertest.NewRequest(t.Context(), http.MethodGet, secured+path, "", ""))(t))
		return response.Status
	}
	teststack.Eventually(t, "the executor", func() bool { return status(trustsFirst, "/readyz") == http.StatusOK })
	must.Equal(t, "without TLS", r.Call(http.MethodGet, "/readyz", "", "", nil), http.StatusBadRequest)
	must.Equal(t, "/metrics beside the API", status(trustsFirst, "/metrics"), http.StatusNotFound)
	r.URL = "http://" + metrics
	must.Equal(t, "the API beside /metrics", r.Call(http.MethodGet, "/v1/intents", "", "", nil), http.StatusNotFound)

	r.save("me.pem", "no certificate")
	series := r.awaitSeries(map[string]float64{"semel_config_change_refused": 1})
	must.Equal(t, "the expiry is ahead", series["semel_tls_expiry_timestamp_seconds"] > float64(time.Now().Unix()), true)
	must.Equal(t, "with a broken file", status(trustsFirst, "/readyz"), http.StatusOK)
	r.save("me.pem", first)
	r.awaitSeries(map[string]float64{"semel_config_change_refused": 0})
	r.save("me.pem", second)
	r.awaitReload("tls changed")
	must.DeepEqual(t, []int{status(trustsFirst, "/readyz"), status(trustsSecond, "/readyz")}, []int{0, http.StatusOK})

	r.signal("metrics_listen: " + metrics)
	r.awaitReload("")
	must.Equal(t, "with tls taken out of the file", status(trustsSecond, "/readyz"), http.StatusOK)
}
