package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/cli/drill"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/dev/must"
)

// habitsVariable makes the test binary a worker, and lists how its function behaves.
const habitsVariable = "SEMEL_TEST_WORKER_HABITS"

func init() {
	if habits := os.Getenv(habitsVariable); habits != "" {
		fmt.Fprintln(os.Stderr, testWorker(habits).work())
		os.Exit(1)
	}
}

type testWorker string

func (w testWorker) does(habit string) bool { return strings.Contains(string(w), habit) }

// post uses each connection once, so that the transport sends nothing again.
func (testWorker) post(address string, header http.Header, body, answer any) (status int, err error) {
	text, _ := json.Marshal(body)
	request, _ := http.NewRequest(http.MethodPost, address, bytes.NewReader(text)) //nolint:noctx // The drill kills the process.
	request.Header, request.Close = header, true
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	if answer != nil {
		err = json.NewDecoder(response.Body).Decode(answer)
	}
	return response.StatusCode, err
}

func (w testWorker) work() error {
	ask := func(path string, body, answer any) error {
		_, err := w.post(os.Getenv("SEMEL_URL")+path, http.Header{"Authorization": {"Bearer " + os.Getenv("SEMEL_TOKEN")}}, body, answer)
		return err
	}
	// The file's timeout must replace this one, or the restart trial would take minutes.
	tools := `{"pay": {"timeout": "5m"}}`
	if w.does("declares-key") {
		tools = `{"pay": {"timeout": "5m", "idempotency": {"retention": "24h"}}}`
	}
	for {
		var work wire.Work
		if err := ask("/v1/work", wire.WorkRequest{Tools: json.RawMessage(tools), Most: 1}, &work); err != nil {
			return err
		}
		for _, job := range work.Jobs {
			answer := wire.JobAnswer{Receipt: job.Receipt, Verdict: w.pay(job)}
			if err := ask("/v1/work/answers", wire.JobAnswers{Answers: []wire.JobAnswer{answer}}, nil); err != nil {
				return err
			}
		}
	}
}

func (w testWorker) pay(job wire.Job) (verdict string) {
	header, base := http.Header{"Authorization": {"Bearer " + drillSecret}}, os.Getenv("SEMEL_PROVIDER_URL")
	if w.does("sends-key") {
		header.Set("Idempotency-Key", job.Key)
	}
	if w.does("goes-direct") {
		base = os.Args[1]
	}
	status, err := w.post(base+"/pay", header, job.Args, nil)
	if err != nil && w.does("retries-loss") || status == http.StatusInternalServerError && w.does("retries-500") {
		status, _ = w.post(base+"/pay", header, job.Args, nil)
	}
	switch {
	case status == http.StatusOK:
		return "succeeded"
	case w.does("denies"):
		return "transient"
	}
	return "unknown"
}

func TestDrillOfAWorker(t *testing.T) {
	t.Parallel()
	const keyed, keyless = "ppnppnpp", "ppnpnnpp"
	for _, c := range []struct {
		habits, others string
		result         drill.Result
		why            string
	}{
		{"careful", keyless, drill.Passed, "after a lost reply, one attempt had sent 1 write request; after a 500, one attempt had sent 1 write request"},
		{"declares-key,sends-key,retries-loss,retries-500", keyed, drill.Passed, "2 write requests, all under its idempotency key"},
		{"sends-key,retries-loss", keyless, drill.Failed, "after a lost reply, one attempt had sent 2 write requests, and the tool has no idempotency key. Turn off"},
		{"declares-key,retries-500", "fpnffnpp", drill.Failed, "after a 500, one attempt had sent 2 write requests, not all under its idempotency key. Turn off"},
		{"denies", keyless, drill.Failed, "yet the provider holds the effect"},
		{"goes-direct,retries-loss", keyless, drill.NotTested, "SEMEL_PROVIDER_URL"},
	} {
		t.Run(c.habits, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t, keepsKeys, nil)
			// The drill does not trust the sandbox's certificate.
			front := must.Get(url.Parse(s.front.URL))(t)
			plain := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(front) }, Transport: s.front.Client().Transport})
			defer plain.Close()
			code := 0
			if c.result == drill.Failed {
				code = 3
			}
			command := fmt.Sprintf("%s=%s '%s' %s", habitsVariable, c.habits, must.Get(os.Executable())(t), plain.URL)
			trial := s.drill(code, c.others, "    worker: billing\n", s.count(), "--worker", command, "--provider", plain.URL).Trials[8]
			if trial.Name != "hidden_retry" || trial.Result != c.result || !strings.Contains(trial.Why, c.why) {
				t.Errorf("want %s with %q, got %+v", c.result, c.why, trial)
			}
			must.Equal(t, "requests that reached the provider", len(s.Provider.Requests(trial.Value)), 1)
		})
	}
}

func TestDrillRefusesAWorkerThatItCannotUse(t *testing.T) {
	t.Parallel()
	config, args := tempFile(t, "tools: {pay: {worker: billing}}\n"), tempFile(t, `{"order": "{{ trial }}"}`)
	worker := fmt.Sprintf("%s=careful '%s'", habitsVariable, must.Get(os.Executable())(t))
	for want, line := range map[string][]string{
		"give --worker, the command":          {"pay"},
		"give --worker too":                   {"pay", "--provider", "http://127.0.0.1:1"},
		`(exit status 4), saying "the cause"`: {"pay", "--worker", "echo a stack >&2; echo the cause >&2; exit 4"},
		`the worker declares no tool "pai"`:   {"pai", "--worker", worker},
		"--provider is not a base URL":        {"pay", "--worker", worker, "--provider", "http://me:" + drillSecret + "@127.0.0.1:1"},
	} {
		r := run(t, "", append([]string{"drill", "-c", config, "--args", args, "--yes"}, line...)...)
		if r.code == 0 || !strings.Contains(r.stderr, want) || strings.Contains(r.stderr, drillSecret) {
			t.Errorf("want a failure with %q and no secret, got %q", want, r.stderr)
		}
	}
}
