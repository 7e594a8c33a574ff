package httptool

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/tracing"
	"github.com/semelhq/semel/internal/driver/expr"
)

// A message is a request with its templates filled.
type message struct {
	endpoint *Endpoint
	target   target
	header   http.Header
	body     []byte
}

type attempt struct {
	message
	driver *driver
	vars   expr.Vars
	digest classifier.Digest
	spent  atomic.Bool
}

var (
	userAgent      = []string{"semel"}
	acceptAnything = []string{"*/*"}
)

func (m *message) build(e *Endpoint, vars *expr.Vars) (err error) {
	m.endpoint = e
	m.target, err = e.URL.fill(vars)
	if err != nil {
		return fmt.Errorf("in the URL, %w", err)
	}
	m.body, err = e.body(vars)
	if err != nil {
		return fmt.Errorf("in the body, %w", err)
	}
	m.header = http.Header{"User-Agent": userAgent}
	if e.Encoding != None {
		m.header["Content-Type"] = contentTypes[e.Encoding]
	}
	for _, h := range e.Headers {
		value, err := h.fill(vars)
		if err != nil {
			return fmt.Errorf("in the header %s, %w", h.name, err)
		}
		if value != nil {
			m.header[h.name] = value
		}
	}
	return nil
}

// addUndigestedHeaders comes after the digest, which covers neither: each attempt may be
// another span, and stored digests have no default Accept. What the tool sets itself stays.
func (m *message) addUndigestedHeaders(ctx context.Context) {
	// With no Accept, some servers do the work and then find no format for their answer.
	if m.header["Accept"] == nil {
		m.header["Accept"] = acceptAnything
	}
	// The tracestate stays behind. It is an agent's own text, which no schema or approval has seen.
	if parent, _ := tracing.Of(ctx); parent != "" && m.header["Traceparent"] == nil {
		m.header["Traceparent"] = []string{parent}
	}
}

// request has no GetBody, without which net/http cannot send a body twice.
func (m *message) request() *http.Request {
	origin := m.endpoint.URL
	path, _ := url.PathUnescape(m.target.path) // ParseURL and fill leave only whole escapes
	request := &http.Request{
		Method: m.endpoint.Method,
		URL:    &url.URL{Scheme: origin.scheme, Host: origin.host, Path: path, RawPath: m.target.path, RawQuery: m.target.query},
		Host:   m.header.Get("Host"),
		Header: m.header,
	}
	if len(m.body) > 0 {
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(m.body)), int64(len(m.body))
	}
	return request
}

// digest is stored with each attempt and compared after upgrades, so what it
// covers, and in what order, must not change. Each part follows its length, so
// that no two requests run together into the same bytes.
func (d *driver) digest(m *message, vars *expr.Vars) classifier.Digest {
	covered := make([]byte, 0, 512)
	cover := func(parts ...string) {
		for _, part := range parts {
			covered = append(binary.AppendUvarint(covered, uint64(len(part))), part...)
		}
	}
	body := sha256.Sum256(m.body)
	covered = append(covered, body[:]...)
	e := m.endpoint
	cover(e.Method, e.URL.scheme, e.URL.address, m.target.path, string(e.Encoding), d.KeyHeader, d.Account)
	if d.Account == "" {
		cover(m.target.query)
	} else {
		cover(m.target.publicQuery)
	}
	for _, h := range e.Headers {
		switch value, sent := m.header[h.name]; {
		case !sent:
		case d.Account == "", h.name == "Host":
			cover(h.name, value[0])
		case h.value.Uses(expr.Key):
			cover(h.name, public(h.value, vars))
		}
	}
	// No header has an empty name, so these cannot pass for one.
	if o := e.OAuth2; o != nil && d.Account == "" {
		cover("", "oauth2", o.TokenURL, o.ClientID, o.ClientSecret, strings.Join(slices.Sorted(slices.Values(o.Scopes)), " "), o.Params.Encode())
	}
	if e.TLS != nil && len(e.TLS.Certificates) > 0 && d.Account == "" {
		cover("", "certificate", string(e.TLS.Certificates[0].Certificate[0]))
	}
	sum := sha256.Sum256(covered)
	return classifier.Digest(sum[:len(classifier.Digest{})])
}

// public fills a template, leaving out what may be a secret.
func public(template expr.Template, vars *expr.Vars) string {
	var text strings.Builder
	for _, part := range template {
		if !part.Expanded {
			piece, _, _ := expr.Template{part}.Text(vars) // it has just been filled
			text.WriteString(piece)
		}
	}
	return text.String()
}
