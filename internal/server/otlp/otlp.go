// Package otlp sends spans to a collector over HTTP, as the standard OTEL_* environment says.
package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/semelhq/semel/internal/driver/secret"
)

// flushWithin bounds how long a collector can hold up a stopping executor.
const flushWithin = 3 * time.Second

// Start returns a provider, or nil if the environment asks for none. stop sends
// what is left. A mistake in the environment is logged, and stops no executor.
func Start(ctx context.Context, log zerolog.Logger) (traces trace.TracerProvider, stop func()) {
	exporter, err := newExporter(ctx, log)
	if err != nil {
		log.Warn().Err(err).Msg("no spans will be exported")
	}
	if exporter == nil {
		return nil, func() {}
	}
	self, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "semel")),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		log.Warn().Err(err).Msg("spans lack some resource attributes; write OTEL_RESOURCE_ATTRIBUTES as name=value,name=value")
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(self), sdktrace.WithBatcher(exporter))
	return provider, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushWithin)
		defer cancel()
		if provider.Shutdown(ctx) != nil {
			log.Warn().Msg("the last spans may not have reached the collector")
		}
	}
}

// setting prefers the variable that is for traces alone.
func setting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

// newExporter is nil if the environment asks for none. It checks the endpoint itself,
// since the library would send to localhost in place of one that it cannot read.
func newExporter(ctx context.Context, log zerolog.Logger) (sdktrace.SpanExporter, error) {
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
	if err := secret.CheckServiceURL(setting("ENDPOINT")); err != nil {
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_ENDPOINT %w", err)
	}
	logLibraryErrors(log)
	client, err := otlptracehttp.New(ctx, otlptracehttp.WithRetry(otlptracehttp.RetryConfig{
		Enabled: true, InitialInterval: 250 * time.Millisecond, MaxInterval: 5 * time.Second, MaxElapsedTime: time.Minute,
	}))
	if err != nil {
		return nil, fmt.Errorf("%w; check the OTEL_EXPORTER_OTLP_ variables", err)
	}
	return client, nil
}

// quoted matches the URL and the collector's answer in the library's errors. Either may hold a secret.
var quoted = regexp.MustCompile(`(?s)https?://[^\s"]*|body: .*`)

// logLibraryErrors brings into the executor's log what OpenTelemetry would print past it.
func logLibraryErrors(log zerolog.Logger) {
	otel.SetLogger(funcr.New(func(_, details string) {
		log.Warn().Str("error", details).Msg("an OTEL_ variable cannot be used, and is ignored; correct it")
	}, funcr.Options{}))
	sampled := log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second})
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		sampled.Warn().Str("error", quoted.ReplaceAllString(err.Error(), "…")).Msg("spans were dropped; check the collector at OTEL_EXPORTER_OTLP_ENDPOINT")
	}))
}
