package secret

import (
	"errors"
	"net"
	"net/url"
	"regexp"
	"strings"
)

// A password with a bare /, ?, # or @ can end a URL's credentials early. The URL may then parse, with
// pieces of the password as its host, port or database, which every connection error would quote.
// The checks here refuse such URLs before a client sees them, and their errors quote nothing.

var (
	errWeb = errors.New("has an @ after what reads as its host; percent-encode any /, ?, # or @ in a password, and write any other @ as %40")

	errNATS = errors.New("cannot be read; write it as nats://USER:PASSWORD@HOST:4222, with the password percent-encoded, and begin each URL of a list with its scheme")

	errPostgres = errors.New("cannot be read; write it as postgres://USER:PASSWORD@HOST:5432/NAME, with the password percent-encoded, and any other @ as %40")
)

var (
	// postgresSetting is a parameter of a PostgreSQL URL whose value may well hold an @.
	postgresSetting = regexp.MustCompile(`[?&](user|password|passfile|host|dbname|options|application_name|ssl\w+|krb\w+|service\w*)=[^&]*`)
	postgresKeyword = regexp.MustCompile(`^\s*([\w.]+\s*=|$)`)
)

// splitAuthority returns what follows a URL's scheme, up to its path, query or fragment, and the rest.
func splitAuthority(address string) (authority, rest string) {
	if _, after, found := strings.Cut(address, "://"); found {
		address = after
	}
	if end := strings.IndexAny(address, "/?#"); end >= 0 {
		return address[:end], address[end:]
	}
	return address, ""
}

// CheckServiceURL refuses any @ after the host. It suits a URL whose path has no use for one.
func CheckServiceURL(address string) error {
	if _, rest := splitAuthority(address); strings.Contains(rest, "@") {
		return errWeb
	}
	return nil
}

// CheckWebURL allows an @ after the host, as in /users/ann@example.com, if no password
// can have begun before it, or if the host is plainly one: localhost, an IP address or a dotted name.
func CheckWebURL(address string) error {
	authority, _ := splitAuthority(address)
	if !strings.Contains(authority, ":") {
		return nil
	}
	hostAndPort := authority[strings.LastIndexByte(authority, '@')+1:]
	host := (&url.URL{Host: hostAndPort}).Hostname()
	plain := strings.EqualFold(host, "localhost") || strings.Contains(host, ".") || net.ParseIP(host) != nil
	if plain && !strings.HasSuffix(hostAndPort, ":") {
		return nil
	}
	return CheckServiceURL(address)
}

// CheckNATSURL takes one URL, or several with commas between.
func CheckNATSURL(list string) error {
	var first *url.URL
	for server := range strings.SplitSeq(list, ",") {
		server = strings.TrimSpace(server)
		if server == "" {
			continue
		}
		hasScheme := strings.Contains(server, "://")
		if !hasScheme {
			server = "nats://" + server
		}
		parsed, err := url.Parse(server)
		if err != nil || parsed.Host == "" || CheckServiceURL(server) != nil {
			return errNATS
		}
		if first == nil {
			first = parsed
		}
		// New credentials with no scheme before them are what a comma leaves of a password.
		if !hasScheme && parsed.User != nil && parsed.User.String() != first.User.String() {
			return errNATS
		}
	}
	if first == nil {
		return errNATS
	}
	return nil
}

// CheckPostgresURL takes a URL or key=value settings. It leaves to the driver what the driver refuses.
func CheckPostgresURL(address string) error {
	scheme, rest, _ := strings.Cut(address, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		// The driver would take anything before an = for a setting's name, which the server then quotes.
		if !postgresKeyword.MatchString(address) {
			return errPostgres
		}
		return nil
	}
	// The driver ends the credentials at the first @, unless a / comes before it.
	if end := strings.IndexAny(rest, "@/"); end >= 0 && rest[end] == '@' {
		if postgresSetting.MatchString(rest[:end]) {
			return errPostgres
		}
		rest = rest[end+1:]
	}
	if strings.Contains(postgresSetting.ReplaceAllString(rest, ""), "@") {
		return errPostgres
	}
	return nil
}
