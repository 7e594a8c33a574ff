package httptool

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/semelhq/semel/internal/driver/expr"
)

// maxHeader bounds a header's value. Servers refuse far less.
const maxHeader = 64 << 10

// framing headers decide where one request ends and the next begins.
var framing = []string{"Connection", "Content-Length", "Expect", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}

// A Header is one header of a request.
type Header struct {
	name  string
	value expr.Template
	// constant is the value, if it has no hole.
	constant []string
}

// CheckHeaderName reports why a tool cannot set a header of this name.
func CheckHeaderName(name string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("a header's name has only letters, digits and hyphens, with no space or colon")
	case slices.Contains(framing, http.CanonicalHeaderKey(name)):
		return fmt.Errorf("the header %s belongs to the connection, and Semel sets it; remove it", name)
	}
	return nil
}

// NewHeader checks a header. Its errors never quote the value.
func NewHeader(name string, value expr.Template) (Header, error) {
	h := Header{name: http.CanonicalHeaderKey(name), value: value}
	if err := CheckHeaderName(name); err != nil {
		return h, err
	}
	if slices.ContainsFunc(value, func(p expr.Part) bool { return !httpguts.ValidHeaderFieldValue(p.Text) }) {
		return h, errors.New("the value holds a line break or another control character; remove it")
	}
	text, constant := value.Constant()
	if h.name == "Host" && (!constant || !httpguts.ValidHostHeader(text)) {
		return h, errors.New("the Host header must be a fixed host name, with no {{ }}")
	}
	if constant {
		h.constant = []string{text}
	}
	return h, nil
}

// fill is nil if the header is left out.
func (h *Header) fill(vars *expr.Vars) ([]string, error) {
	if h.constant != nil {
		return h.constant, nil
	}
	text, present, err := h.value.Text(vars)
	switch {
	case err != nil || !present:
		return nil, err
	case !httpguts.ValidHeaderFieldValue(text):
		return nil, h.unplaceable(vars)
	case len(text) > maxHeader:
		return nil, fmt.Errorf("the value has more than %d bytes; shorten it", maxHeader)
	}
	return []string{text}, nil
}

func (h *Header) unplaceable(vars *expr.Vars) error {
	cause := errors.New("it holds a line break or another control character")
	for _, part := range h.value {
		if part.Hole == nil {
			continue
		}
		if text, _, _ := part.Hole.Text(vars); !httpguts.ValidHeaderFieldValue(text) {
			return part.Hole.Unplaceable(cause)
		}
	}
	return cause
}

// mergeHeaders lets own override inherited. It sorts them, so that their order in the file is no part of the digest.
func mergeHeaders(inherited, own []Header) []Header {
	all := slices.Concat(own, inherited)
	slices.SortStableFunc(all, func(a, b Header) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(all, func(a, b Header) bool { return a.name == b.name })
}

const authorization = "Authorization"

// Basic is the header that carries a user and a password.
func Basic(user, password string) Header {
	return Header{name: authorization, constant: []string{"Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))}}
}

// Authorizes reports whether the endpoint has an Authorization header of its own, by whatever means.
func (e *Endpoint) Authorizes() bool {
	return e.OAuth2 != nil || e.URL != nil && e.URL.credentials != nil ||
		slices.ContainsFunc(e.Headers, func(h Header) bool { return h.name == authorization })
}
