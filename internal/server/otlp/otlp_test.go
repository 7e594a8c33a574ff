package otlp

import (
	"os"
	"strings"
	"testing"
)

func TestTheEnvironment(t *testing.T) {
	const otlp, endpoint = "OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1/base/ "
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for settings, want := range map[string]string{
		"":       "off",
		endpoint: "http://127.0.0.1:1/base/v1/traces",
		endpoint + otlp + "TRACES_ENDPOINT=http://127.0.0.1:1/own": "http://127.0.0.1:1/own",
		endpoint + "OTEL_SDK_DISABLED=TRUE":                        "off",
		endpoint + "OTEL_TRACES_EXPORTER=none":                     "off",
		"OTEL_TRACES_EXPORTER=otlp":                                otlp + "ENDPOINT",
		otlp + "ENDPOINT=secret:4318":                              otlp + "ENDPOINT",
		endpoint + otlp + "PROTOCOL=grpc":                          otlp + "PROTOCOL",
		endpoint + otlp + "TIMEOUT=5s":                             otlp + "TIMEOUT",
		endpoint + otlp + "HEADERS=key=secret%0a":                  otlp + "HEADERS",
		endpoint + otlp + "CERTIFICATE=absent.pem":                 otlp + "CERTIFICATE",
		endpoint + otlp + "CLIENT_KEY=absent.pem":                  otlp + "CLIENT_CERTIFICATE",
	} {
		t.Run(settings, func(t *testing.T) {
			for _, variable := range strings.Fields(settings) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			got := "off"
			if c, err := clientFromEnv(); err != nil {
				got = err.Error()
			} else if c != nil {
				got = c.url
			}
			if !strings.HasPrefix(got, want) || strings.Contains(got, "secret") {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
