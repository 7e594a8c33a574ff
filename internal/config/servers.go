package config

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/driver/secret"
)

// Database says how to reach PostgreSQL.
type Database struct {
	// URL is empty if the file gives none.
	URL      string
	MaxConns int
	// Migrate lets an executor bring the schema up to date when it starts.
	Migrate bool
}

var (
	// These are lenient, so that a password is found even in a URL that its client will refuse.
	userinfo        = regexp.MustCompile(`^([^:@/]*)(?::(.*))?@`)
	passwordSetting = regexp.MustCompile(`password\s*=\s*(?:'((?:[^'\\]|\\.)*)'|([^\s&]+))`)
)

// longForm lets a section whose main key is url be written as that alone.
func (v value) longForm() (*section, value) {
	if v.is(mapKind) {
		s := v.section()
		return s, s.get("url")
	}
	return value{loader: v.loader}.section(), v
}

var loneVariable = regexp.MustCompile(`^\$\{(\w+)\}$`)

// withoutUnsetURL blanks a server's URL if the file is read for local use, and the URL is one variable that is not set.
func (v value) withoutUnsetURL() value {
	if _, address := v.longForm(); v.local && address.is(stringKind) {
		if match := loneVariable.FindStringSubmatch(address.node.text); match != nil && os.Getenv(match[1]) == "" {
			address.node.kind = nullKind
		}
	}
	return v
}

func readDatabase(v value) Database {
	s, address := v.longForm()
	defer s.done()
	d := Database{
		URL:      strings.TrimSpace(address.text("")),
		MaxConns: s.get("max_conns").integer(10, 1, 1000),
		Migrate:  s.get("migrate").boolean(true),
	}
	isURL := strings.HasPrefix(d.URL, "postgres://") || strings.HasPrefix(d.URL, "postgresql://")
	if address.given() && !isURL && (!strings.Contains(d.URL, "=") || strings.Contains(d.URL, "://")) {
		address.fail("must be a PostgreSQL URL, such as postgres://user:password@host/name")
	} else if err := secret.CheckPostgresURL(d.URL); err != nil {
		address.fail("%v", err)
	}
	if match := userinfo.FindStringSubmatch(afterScheme(d.URL)); match != nil {
		v.addEncoded(match[2])
	}
	for _, match := range passwordSetting.FindAllStringSubmatch(d.URL, -1) {
		v.addEncoded(cmp.Or(match[1], match[2]))
	}
	return d
}

func afterScheme(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		return rest
	}
	return address
}

// addEncoded makes a secret of a piece of a URL, as written and as meant.
func (l *loader) addEncoded(text string) {
	decoded, _ := url.PathUnescape(text) // empty if it was not encoded
	l.secrets.Add(text, decoded)
}

func readNamespace(v value) string {
	name := v.text("semel")
	if err := catalog.CheckNamespace(name); err != nil {
		v.fail("cannot be %s; %v", v.written(), err)
	}
	return name
}

func readListen(v value) string {
	address := v.text("127.0.0.1:8470")
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		v.fail("cannot be %s; give a host and a port, such as 127.0.0.1:8470, or :8470 for every interface", v.written())
	}
	return address
}

func readMetricsListen(v value, listen string) string {
	if !v.given() {
		return ""
	}
	address := readListen(v)
	if address == listen && !strings.HasSuffix(address, ":0") {
		v.fail("is the same as listen; give another port, or remove it to serve /metrics there")
	}
	return address
}

func readPublicURL(v value) string {
	address := v.text("")
	if parsed := v.webURL(address); parsed != nil && (parsed.User != nil || strings.ContainsAny(address, "?#")) {
		v.fail("is shown in links, so it cannot have a password, a query or a fragment")
	}
	return strings.TrimRight(address, "/")
}

// webURL is nil unless the value is given and valid.
func (v value) webURL(address string) *url.URL {
	if !v.given() {
		return nil
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		v.fail("must be a URL that begins with http:// or https://, with any special character in a password percent-encoded")
		return nil
	}
	if !v.checkURLCredentials(v.expand()) {
		return nil
	}
	return parsed
}
