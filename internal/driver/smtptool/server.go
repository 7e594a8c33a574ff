package smtptool

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strconv"

	"golang.org/x/net/idna"
)

// A Server is where mail is handed over, and as whom.
type Server struct {
	// Address is the host and the port.
	Address string
	// Implicit says that TLS begins with the first byte, and not with STARTTLS.
	Implicit bool
	// TLS, if set, makes TLS a condition of sending. Without it, only a server on loopback may lack STARTTLS.
	TLS *tls.Config
	// Plain says never to use STARTTLS, wherever the server is.
	Plain bool
	// User is empty if there is no login.
	User, Password string
}

// ParseURL reads an smtp:// or smtps:// URL. Its errors never quote the URL.
func ParseURL(text string) (Server, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "smtp" && parsed.Scheme != "smtps" || parsed.Hostname() == "" {
		return Server{}, errors.New("a mail server's URL must begin with smtp:// or smtps:// and a host, with any special character in a password percent-encoded")
	}
	if parsed.Path != "" && parsed.Path != "/" || parsed.RawQuery != "" || parsed.Fragment != "" {
		return Server{}, errors.New("a mail server's URL ends with its port; remove what follows, and percent-encode any special character in a password")
	}
	host, err := idna.ToASCII(parsed.Hostname())
	if err != nil {
		return Server{}, errors.New("the URL's host is not a valid name")
	}
	port := cmp.Or(parsed.Port(), map[string]string{"smtp": "587", "smtps": "465"}[parsed.Scheme])
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return Server{}, errors.New("the URL's port must be from 1 to 65535")
	}
	password, _ := parsed.User.Password()
	return Server{Address: net.JoinHostPort(host, port), Implicit: parsed.Scheme == "smtps", User: parsed.User.Username(), Password: password}, nil
}

func (s *Server) host() string {
	host, _, _ := net.SplitHostPort(s.Address)
	return host
}

func (s *Server) secure() *tls.Config {
	config := cmp.Or(s.TLS, &tls.Config{MinVersion: tls.VersionTLS12}).Clone()
	config.ServerName = s.host()
	return config
}
