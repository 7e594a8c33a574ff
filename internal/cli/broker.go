package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/config/natscreds"
)

// brokerFlags are the files with which a command logs in to NATS.
type brokerFlags struct{ creds, ca, cert, key *string }

func addBrokerFlags(cmd *cobra.Command) brokerFlags {
	return brokerFlags{
		creds: textFlag(cmd, "nats-creds", "the NATS credentials `file`"),
		ca:    textFlag(cmd, "nats-ca", "the PEM `file` of the authority that signed NATS's certificate"),
		cert:  textFlag(cmd, "nats-cert", "the PEM `file` of a client certificate for NATS"),
		key:   textFlag(cmd, "nats-key", "the PEM `file` of its private key (default: that of --nats-cert)"),
	}
}

// over replaces those settings for which a flag was given.
func (f brokerFlags) over(broker config.NATS) (_ config.NATS, err error) {
	if *f.creds != "" {
		broker.Creds, err = natscreds.Load(*f.creds)
		if err != nil {
			return broker, usagef("--nats-creds %v", err)
		}
	}
	if *f.ca == "" && *f.cert == "" && *f.key == "" {
		return broker, nil
	}
	broker.TLS = cmp.Or(broker.TLS.Clone(), &tls.Config{MinVersion: tls.VersionTLS12})
	if *f.ca != "" {
		text, err := maxInput.ReadFile(*f.ca)
		if err != nil {
			return broker, err
		}
		broker.TLS.RootCAs = x509.NewCertPool()
		if !broker.TLS.RootCAs.AppendCertsFromPEM(text) {
			return broker, usagef("--nats-ca holds no certificate; give a PEM file, which has a line BEGIN CERTIFICATE")
		}
	}
	if *f.cert != "" || *f.key != "" {
		pair, err := f.keyPair()
		broker.TLS.Certificates = []tls.Certificate{pair}
		return broker, err
	}
	return broker, nil
}

func (f brokerFlags) keyPair() (pair tls.Certificate, err error) {
	if *f.cert == "" {
		return pair, usagef("--nats-key goes with its certificate; give --nats-cert")
	}
	chain, err := maxInput.ReadFile(*f.cert)
	if err != nil {
		return pair, err
	}
	private, err := maxInput.ReadFile(cmp.Or(*f.key, *f.cert))
	if err != nil {
		return pair, err
	}
	pair, err = tls.X509KeyPair(chain, private)
	if err != nil {
		return pair, usagef("--nats-cert and --nats-key must be a certificate and its private key, in PEM with no passphrase (%v)", err)
	}
	return pair, nil
}
