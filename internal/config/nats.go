package config

import (
	"cmp"
	"crypto/tls"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/config/natscreds"
	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/internal/engine"
)

// NATS says how to reach the broker. With only a URL it suits an embedded one.
type NATS struct {
	// URL is empty if the file gives none. It may list several, with commas between.
	URL string
	// Creds and TLS are nil if the file gives none.
	Creds *natscreds.Creds
	TLS   *tls.Config
	// Replicas is zero if the file does not say.
	Replicas int
	// MaxBytes is each stream's limit, or zero if the file does not say.
	MaxBytes int64
	// Verify is `manage: false`.
	Verify bool
}

// Options give a connection its credentials and certificates.
func (n NATS) Options() (options []nats.Option) {
	if n.Creds != nil {
		options = append(options, n.Creds.Option())
	}
	if n.TLS != nil {
		options = append(options, nats.Secure(n.TLS.Clone()))
	}
	return options
}

// ReconnectingOptions are [NATS.Options] for a process that waits for the broker at its start, and never gives up on it.
func (n NATS) ReconnectingOptions() []nats.Option {
	return append(n.Options(), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250*time.Millisecond), nats.PingInterval(10*time.Second))
}

func readNATS(v value) NATS {
	s, address := v.longForm()
	defer s.done()
	streams := s.get("streams").section()
	defer streams.done()
	n := NATS{
		URL:      strings.TrimSpace(address.text("")),
		Creds:    readCreds(s.get("creds")),
		TLS:      readTLS(s.get("tls")),
		Replicas: streams.get("replicas").integer(0, 1, engine.MaxReplicas),
		MaxBytes: readMaxBytes(streams.get("max_bytes")),
		Verify:   !streams.get("manage").boolean(true),
	}
	if address.given() && n.URL == "" {
		address.fail("must be a NATS URL, such as nats://host:4222")
	} else if err := secret.CheckNATSURL(n.URL); err != nil && address.given() {
		address.fail("%v", err)
	}
	for server := range strings.SplitSeq(n.URL, ",") {
		if match := userinfo.FindStringSubmatch(strings.TrimSpace(afterScheme(server))); match != nil {
			v.addEncoded(cmp.Or(match[2], match[1])) // a user with no password is a token
		}
	}
	return n
}

// sizeUnits has the bytes in each unit that may follow a size.
var sizeUnits = map[string]int64{"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}

// readMaxBytes is 0 if none is given.
func readMaxBytes(v value) int64 {
	const most = 1 << 40
	if !v.given() {
		return 0
	}
	text := strings.TrimSpace(v.text(""))
	suffix := strings.TrimLeft(text, "0123456789")
	count, err := strconv.ParseInt(strings.TrimSuffix(text, suffix), 10, 64)
	unit, known := sizeUnits[strings.TrimSpace(suffix)]
	if err != nil || !known || count > most/unit || count*unit < consumer.MinMaxBytes {
		v.fail("must be a size from 1MiB to 1TiB, not %s; give a whole number of bytes, or of KiB, MiB or GiB, such as 256MiB", v.written())
		return 0
	}
	return count * unit
}

// readCreds takes a path, or the text itself if ${…} has brought that in.
func readCreds(v value) *natscreds.Creds {
	before := len(v.problems)
	text := v.text("")
	if !v.given() || len(v.problems) > before {
		return nil
	}
	read := natscreds.Parse
	if !strings.Contains(text, "---BEGIN ") {
		read = natscreds.Load
		if !filepath.IsAbs(text) {
			text = filepath.Join(v.folder, text)
		}
	}
	creds, err := read(text)
	if err != nil {
		v.fail("%v", err)
		return nil
	}
	v.secrets.Add(creds.Secrets()...)
	return creds
}
