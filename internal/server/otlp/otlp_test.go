package otlp

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

// export sends one span under these settings, in which COLLECTOR stands for a server
// that answers with handle. It returns what was logged.
func export(t *testing.T, settings string, handle http.HandlerFunc) string {
	t.Helper()
	collector := httptest.NewServer(handle)
	defer collector.Close()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, variable := range strings.Fields(settings) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, strings.ReplaceAll(value, "COLLECTOR", collector.URL))
	}
	var log strings.Builder
	traces, stop := Start(t.Context(), zerolog.New(zerolog.SyncWriter(&log)))
	if traces != nil {
		_, span := traces.Tracer("test").Start(t.Context(), "span")
		span.End()
	}
	stop()
	return log.String()
}

func TestTheEnvironment(t *testing.T) {
	const otlp, endpoint, path = "OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_ENDPOINT=COLLECTOR/base/ ", "/base/v1/traces"
	for settings, want := range map[string]struct{ path, warning string }{
		"":       {},
		endpoint: {path, ""},
		endpoint + otlp + "TRACES_ENDPOINT=COLLECTOR/own": {"/own", ""},
		endpoint + "OTEL_SDK_DISABLED=TRUE":               {},
		endpoint + "OTEL_TRACES_EXPORTER=none":            {},
		"OTEL_TRACES_EXPORTER=otlp":                       {"", otlp + "ENDPOINT"},
		otlp + "ENDPOINT=secret:4318":                     {"", otlp + "ENDPOINT"},
		endpoint + otlp + "PROTOCOL=grpc":                 {"", otlp + "PROTOCOL"},
		endpoint + otlp + "TIMEOUT=5s":                    {path, otlp + "TIMEOUT"},
		endpoint + otlp + "HEADERS=secret":                {path, otlp + "HEADERS"},
		endpoint + otlp + "HEADERS=key=secret%0a":         {"", "invalid header"},
		endpoint + otlp + "CERTIFICATE=absent.pem":        {path, "absent.pem"},
	} {
		t.Run(settings, func(t *testing.T) {
			var got string
			log := export(t, settings, func(_ http.ResponseWriter, r *http.Request) { got = r.URL.Path })
			if got != want.path || !strings.Contains(log, want.warning) || want.warning == "" && log != "" || strings.Contains(log, "secret") {
				t.Errorf("the collector got %q, and the log has %q; want %+v", got, log, want)
			}
		})
	}
}

func TestAPasswordThatBreaksTheEndpointIsNotLogged(t *testing.T) {
	const otlp, good = "OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=COLLECTOR "
	for _, settings := range []string{
		// These read as the collector's own address, with the rest of a password after it.
		otlp + "ENDPOINT=COLLECTOR/secret@127.0.0.1", otlp + "TRACES_ENDPOINT=COLLECTOR?secret@127.0.0.1", otlp + "ENDPOINT=COLLECTOR#secret@127.0.0.1",
		otlp + "ENDPOINT=http://me:secret%@127.0.0.1",
		// The library reads these, and warns by itself.
		good + otlp + "ENDPOINT=http://me:secret#@127.0.0.1", good + otlp + "HEADERS=key=secret%zz", good + otlp + "HEADERS=key:secret=",
	} {
		t.Run(settings, func(t *testing.T) {
			log := export(t, settings, func(http.ResponseWriter, *http.Request) {})
			if !strings.Contains(log, otlp) || strings.Contains(log, "secret") || strings.Contains(log, "127.0.0.1") {
				t.Errorf("the log has %q", log)
			}
		})
	}
}

func TestARefusalIsLoggedWithNoSecret(t *testing.T) {
	log := export(t, "OTEL_EXPORTER_OTLP_ENDPOINT=COLLECTOR/secret", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no such key:\nsecret", http.StatusUnauthorized)
	})
	if !strings.Contains(log, "spans were dropped") || !strings.Contains(log, "401") || strings.Contains(log, "secret") {
		t.Errorf("the log has %q", log)
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	var arrived []time.Time
	log := export(t, "OTEL_EXPORTER_OTLP_ENDPOINT=COLLECTOR", func(w http.ResponseWriter, _ *http.Request) {
		arrived = append(arrived, time.Now())
		if len(arrived) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	if len(arrived) != 2 || arrived[1].Sub(arrived[0]) < time.Second {
		t.Errorf("requests arrived at %v, and the log has %q", arrived, log)
	}
}
