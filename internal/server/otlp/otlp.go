// Package otlp sends spans to a collector over HTTP, as the standard OTEL_* environment says.
//
// It is OpenTelemetry's SDK and OTLP exporter with a small client of its own,
// since the stock HTTP client links all of gRPC. It imports nothing of Semel.
package otlp

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/net/http/httpguts"
)

// flushWithin bounds how long a collector can hold up a stopping executor.
const flushWithin = 3 * time.Second

// Start returns a provider, or nil if the environment asks for none. stop sends
// what is left. A mistake in the environment is logged, and stops no executor.
func Start(ctx context.Context, log zerolog.Logger) (traces trace.TracerProvider, stop func()) {
	c, err := clientFromEnv()
	if err != nil {
		log.Warn().Err(err).Msg("no spans will be exported")
	}
	if c == nil {
		return nil, func() {}
	}
	c.log = log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second})
	self, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "semel")),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		log.Warn().Err(err).Msg("spans lack some resource attributes; write OTEL_RESOURCE_ATTRIBUTES as name=value,name=value")
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(self), sdktrace.WithBatcher(otlptrace.NewUnstarted(c)))
	return provider, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushWithin)
		defer cancel()
		if provider.Shutdown(ctx) != nil {
			log.Warn().Msg("the last spans may not have reached the collector")
		}
		c.http.CloseIdleConnections()
	}
}

// setting prefers the variable that is for traces alone.
func setting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

// clientFromEnv quotes no endpoint or header, which may hold a secret.
func clientFromEnv() (c *client, err error) {
	exporter, protocol := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER")), setting("PROTOCOL")
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), exporter == "none", exporter == "" && setting("ENDPOINT") == "":
		return nil, nil
	case exporter != "" && exporter != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %.40q; set it to otlp or none", exporter)
	case protocol != "" && protocol != "http/protobuf":
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %.40q; set it to http/protobuf, and name the collector's HTTP port", protocol)
	}
	endpoint, err := url.Parse(setting("ENDPOINT"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT is no URL; write it as http://HOST:4318")
	}
	if os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		endpoint = endpoint.JoinPath("v1/traces")
	}
	millis, err := strconv.ParseUint(cmp.Or(setting("TIMEOUT"), "10000"), 10, 31)
	if err != nil || millis == 0 {
		return nil, errors.New("OTEL_EXPORTER_OTLP_TIMEOUT is no time; give it in milliseconds, as in 10000")
	}
	c = &client{url: endpoint.String(), timeout: time.Duration(millis) * time.Millisecond, gzip: setting("COMPRESSION") == "gzip"}
	c.header, err = headerFromEnv()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}
	transport.TLSClientConfig, err = tlsFromEnv()
	if err != nil {
		return nil, err
	}
	// A redirect would take the headers elsewhere.
	c.http = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return c, nil
}

func headerFromEnv() (http.Header, error) {
	header := http.Header{}
	for _, pair := range strings.FieldsFunc(setting("HEADERS"), func(r rune) bool { return r == ',' }) {
		name, value, paired := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(value))
		name = strings.TrimSpace(name)
		if !paired || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS cannot be read; write it as name=value,name=value, with the values percent-encoded")
		}
		header.Set(name, value)
	}
	return header, nil
}

func tlsFromEnv() (*tls.Config, error) {
	config := new(tls.Config)
	if path := setting("CERTIFICATE"); path != "" {
		config.RootCAs = x509.NewCertPool()
		if pem, err := os.ReadFile(path); err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("OTEL_EXPORTER_OTLP_CERTIFICATE cannot be used; name a readable file of PEM certificates")
		}
	}
	if certificate, key := setting("CLIENT_CERTIFICATE"), setting("CLIENT_KEY"); certificate != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return nil, errors.New("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY cannot be used; name the readable PEM files of one pair")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
