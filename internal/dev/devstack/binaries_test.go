//go:build unix

package devstack

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

// mirror is a download from a loopback server.
func mirror(t *testing.T, handler http.HandlerFunc) download {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return download{cache: openDir(t), baseURL: server.URL}
}

// claimVersion makes a folder of programs that only say which version they are.
func claimVersion(t *testing.T, version string) string {
	t.Helper()
	dir := openDir(t)
	for _, name := range []string{"postgres", "initdb"} {
		// A shell writes them: a file that we held open for writing could be
		// inherited by a parallel test's child, and be too busy to run.
		const script = `printf '#!/bin/sh\necho "postgres (PostgreSQL) %s"\n' "$1" > "$2" && chmod 755 "$2"`
		must.NoError(t, account{}.command(t.Context(), "/bin/sh", "-c", script, "sh", version, filepath.Join(dir, name)).Run())
	}
	return dir
}

func TestTheFirstSuitableBinariesAreChosen(t *testing.T) {
	t.Parallel()
	old, v16, v18 := claimVersion(t, "14.9"), claimVersion(t, "16.2 (Debian 16.2-1)"), claimVersion(t, "18beta1")
	from := source{installed: []string{t.TempDir(), old, v18, v16}, download: mirror(t, http.NotFound)}
	for major, want := range map[int]string{0: v18, 16: v16} {
		got, err := from.find(t.Context(), postgresAccount(), major, io.Discard)
		must.NoError(t, err)
		if filepath.Base(string(got)) != filepath.Base(want) {
			t.Errorf("for version %d it chose %s, want %s", major, got, want)
		}
	}
	_, err := from.find(t.Context(), postgresAccount(), 15, io.Discard)
	wantError(t, err, "PostgreSQL 15, which made the kept data", "it is version 14", "HTTP 404", installCommand(15))
}

func TestADownloadWithTheWrongChecksumIsRefused(t *testing.T) {
	t.Parallel()
	from := source{download: mirror(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, 5<<20))
	})}
	var progress strings.Builder
	_, err := startPrivate(t.Context(), PostgresOptions{Progress: &progress}, from)
	wantError(t, err, "SHA-256 mismatch", "Install it with `"+installCommand(0))
	if got := progress.String(); !strings.Contains(got, "Downloading") || !strings.Contains(got, "5.0 MiB") {
		t.Errorf("progress was %q", got)
	}
	files, err := os.ReadDir(from.download.cache)
	must.NoError(t, err)
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".lock" {
			t.Errorf("%s was left in the cache", file.Name())
		}
	}
}

func TestUnpackedBinariesAreOpenedToPostgresUser(t *testing.T) {
	t.Parallel()
	dir := claimVersion(t, "17.1")
	must.NoError(t, errors.Join(os.Chmod(dir, 0o700), os.Chmod(filepath.Join(dir, "postgres"), 0o700)))
	err := binaries(dir).check(t.Context(), postgresAccount(), 0)
	if closed := err != nil && strings.Contains(err.Error(), "closed to the user"); closed != (os.Geteuid() == 0) {
		t.Errorf("as user %d the check gave %v", os.Geteuid(), err)
	}
	must.NoError(t, openToAll(dir))
	must.NoError(t, binaries(dir).check(t.Context(), postgresAccount(), 0))
}
