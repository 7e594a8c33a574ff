package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nkeys"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestNATSCredentials(t *testing.T) {
	t.Parallel()
	user, _ := nkeys.CreateUser()
	raw, _ := user.Seed()
	const token = "eyJ0eXAiOiJKV1QifQ.eyJzdWIiOiJVIn0.c2lnbmF0dXJl"
	seed, folder := string(raw), t.TempDir()
	whole := "-----BEGIN NATS USER JWT-----\n" + token + "\n------END NATS USER JWT------\n\n-----BEGIN USER NKEY SEED-----\n" + seed + "\n------END USER NKEY SEED------"
	for name, text := range map[string]string{
		"good": whole, "windows": "\uFEFF" + strings.ReplaceAll(whole, "\n", "\r\n\r\n"), "seed": seed, "cut": whole[:len(whole)-40], "empty": "",
	} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for keys, want := range map[string]string{
		"creds: good": "", "creds: windows": "", `creds: "${file:good}"`: "",
		"creds: seed": "no user JWT", "creds: empty": "no user JWT", "creds: cut": "no user seed",
		"creds: missing": "cannot be read", `creds: "${file:seed}"`: "cannot be read", "creds: .": "cannot be read",
		"streams: {replicas: 0}": "from 1 to 5", "streams: {replicas: 6}": "from 1 to 5",
		"streams: {manage: maybe}": "true or false", "streams: {replica: 3}": "replicas", "tls: {ca: good}": "no certificate",
	} {
		c, err := Parse(filepath.Join(folder, "semel.yaml"), []byte("\nnats: {url: 'tls://127.0.0.1', "+keys+"}\ntools: {pay: {"+call+"}}"))
		switch {
		case err == nil && want == "":
			must.DeepEqual(t, c.NATS.Creds.Secrets(), []string{token, seed})
			must.DeepEqual(t, c.Secrets.Holds(token) && c.Secrets.Holds(seed), true)
		case err == nil || want == "" || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "semel.yaml:2") || strings.Contains(err.Error(), seed[:20]):
			t.Errorf("%s: got %v, want %q with its line and no seed", keys, err, want)
		}
	}
}

func TestMaxBytes(t *testing.T) {
	t.Parallel()
	const refused = 0
	for size, want := range map[string]int64{
		"1048576": 1 << 20, "256MiB": 256 << 20, "2 GiB": 2 << 30, "1TiB": 1 << 40,
		"1000": refused, "-1": refused, "1.5GiB": refused, "1G": refused, "MiB": refused, "2TiB": refused, "16777217TiB": refused,
	} {
		c, err := Parse("f", []byte("nats: {url: 'nats://127.0.0.1:1', streams: {max_bytes: "+size+"}}"))
		switch {
		case want == refused && (err == nil || !strings.Contains(err.Error(), "nats.streams.max_bytes: must be a size")):
			t.Errorf("%s: got %v, want a refusal", size, err)
		case want != refused && (err != nil || c.NATS.MaxBytes != want):
			t.Errorf("%s: got %v, want %d", size, err, want)
		}
	}
}
