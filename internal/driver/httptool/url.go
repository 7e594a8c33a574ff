package httptool

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/semelhq/semel/internal/driver/expr"
)

// A URL is a fixed origin, with templates for the segments of its path and the parameters of its query.
type URL struct {
	scheme, host string
	// address is the host and the port, even a default one.
	address string
	// credentials is the header that stands for the URL's userinfo, if it has any.
	credentials []Header
	segments    []expr.Template
	parameters  []parameter
	secrets     []string
}

type parameter struct {
	// name ends with its "=". A parameter that has none is all value.
	name, value expr.Template
}

// ParseURL takes a URL's template apart. Its errors never quote the URL.
func ParseURL(template expr.Template) (*URL, error) {
	if _, _, found := cut(template, "#"); found {
		return nil, errors.New("a URL's #fragment is never sent; remove it, or write # as %23")
	}
	rest, query, hasQuery := cut(template, "?")
	pieces := split(rest, "/")
	const originPieces = 3 // "https:", "" and the authority
	var origin []string
	for _, piece := range pieces[:min(len(pieces), originPieces)] {
		text, constant := piece.Constant()
		if !constant {
			return nil, errors.New("{{ }} cannot stand in a URL's scheme, host or port, where an agent could choose who gets the request; put it after the first /")
		}
		origin = append(origin, text)
	}
	u := &URL{}
	if err := u.setOrigin(strings.Join(origin, "/")); err != nil {
		return nil, err
	}
	if userinfo, _, found := cut(pieces[originPieces-1], "@"); found {
		for _, half := range split(userinfo, ":") {
			u.addSecrets(half)
		}
	}
	for _, segment := range pieces[originPieces:] {
		u.segments = append(u.segments, escapeConstants(segment))
	}
	if hasQuery {
		for _, pair := range split(query, "&") {
			u.addParameter(pair)
		}
	}
	return u, nil
}

func (u *URL) setOrigin(origin string) error {
	parsed, err := url.Parse(origin)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return errors.New("a URL must begin with http:// or https:// and a host, with any special character in a password percent-encoded")
	}
	name, port := strings.ToLower(parsed.Hostname()), parsed.Port()
	name, err = idna.ToASCII(name)
	if err != nil {
		return errors.New("the URL's host is not a valid name")
	}
	u.scheme, u.host = parsed.Scheme, parsed.Host
	port = cmp.Or(port, map[string]string{"http": "80", "https": "443"}[u.scheme])
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return errors.New("the URL's port must be from 1 to 65535")
	}
	u.address = net.JoinHostPort(name, strconv.FormatUint(number, 10))
	if parsed.User != nil {
		password, _ := parsed.User.Password()
		pair := parsed.User.Username() + ":" + password
		u.credentials = []Header{Basic(parsed.User.Username(), password)}
		u.secrets = append(u.secrets, pair, password)
		if password == "" {
			u.secrets = append(u.secrets, parsed.User.Username())
		}
	}
	return nil
}

func (u *URL) addParameter(pair expr.Template) {
	name, value, found := cut(pair, "=")
	// A lone token may end in the padding of base64, which names nothing.
	padding := len(pair) == 1 && pair[0].Expanded && !strings.Contains(strings.TrimRight(pair[0].Text, "="), "=")
	if found && !padding {
		name = append(name, expr.Part{Text: "="})
	} else {
		name, value = nil, pair
	}
	u.addSecrets(value)
	u.parameters = append(u.parameters, parameter{escapeConstants(name), escapeConstants(value)})
}

// addSecrets takes what ${…} brought in as it is written, as it is sent, and as a server may decode it.
func (u *URL) addSecrets(template expr.Template) {
	for i, sent := range escapeConstants(template) {
		if sent.Expanded {
			asQuery, _ := url.QueryUnescape(sent.Text)
			asPath, _ := url.PathUnescape(sent.Text)
			u.secrets = append(u.secrets, template[i].Text, sent.Text, asQuery, asPath, strings.TrimRight(asQuery, "="))
		}
	}
}

// Secrets are the URL's credentials, and the values that ${…} brought into its query.
func (u *URL) Secrets() []string { return u.secrets }

// Secure reports whether requests go over TLS.
func (u *URL) Secure() bool { return u.scheme == "https" }

func (u *URL) sameOrigin(other *URL) bool {
	return u.scheme == other.scheme && u.address == other.address
}

func (u *URL) uses(variable string) bool {
	return slices.ContainsFunc(u.segments, func(t expr.Template) bool { return t.Uses(variable) }) ||
		slices.ContainsFunc(u.parameters, func(p parameter) bool { return p.name.Uses(variable) || p.value.Uses(variable) })
}

// cut is [strings.Cut] over a template's constant text.
func cut(template expr.Template, separator string) (before, after expr.Template, found bool) {
	for i, part := range template {
		head, tail := part, part
		head.Text, tail.Text, found = strings.Cut(part.Text, separator)
		if !found {
			continue
		}
		before = slices.Clone(template[:i])
		if head.Text != "" {
			before = append(before, head)
		}
		if tail.Text != "" {
			after = append(after, tail)
		}
		return before, append(after, template[i+1:]...), true
	}
	return template, nil, false
}

func split(template expr.Template, separator string) (pieces []expr.Template) {
	for found := true; found; {
		var piece expr.Template
		piece, template, found = cut(template, separator)
		pieces = append(pieces, piece)
	}
	return pieces
}

// escapeConstants encodes what a request line cannot carry, and leaves escapes as
// they are. A stray % is encoded, so that it cannot join a hole's value to make one.
func escapeConstants(template expr.Template) expr.Template {
	escaped := slices.Clone(template)
	for i, part := range template {
		var text []byte
		for at, c := range []byte(part.Text) {
			keep := c > ' ' && c <= '~' && !strings.ContainsRune("\"<>\\^`{|}", rune(c))
			if c == '%' {
				_, err := url.PathUnescape(part.Text[at:min(at+len("%00"), len(part.Text))])
				keep = err == nil
			}
			if keep {
				text = append(text, c)
			} else {
				text = fmt.Appendf(text, "%%%02X", c)
			}
		}
		escaped[i].Text = string(text)
	}
	return escaped
}
