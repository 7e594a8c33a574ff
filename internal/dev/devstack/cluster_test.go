//go:build unix

package devstack

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

// openDir is a new folder that every user can reach.
func openDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "semel test ")
	must.NoError(t, err)
	t.Cleanup(func() { must.NoError(t, os.RemoveAll(dir)) })
	must.NoError(t, os.Chmod(dir, 0o755))
	return dir
}

func TestKeptDataOutlivesStop(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	options := PostgresOptions{Dir: filepath.Join(openDir(t), ".semel")}
	// What an interrupted initdb leaves behind.
	must.NoError(t, os.MkdirAll(filepath.Join(options.Dir, homeName, "data.new", "base"), 0o755))
	p := startPostgres(t, options)
	if got := ask(t, p.URL(), settings); got != "on 300 127.0.0.1" {
		t.Errorf("settings are %q", got)
	}
	if got := ask(t, p.URL(), "SHOW data_directory"); !strings.HasPrefix(got, options.Dir) {
		t.Errorf("the data is in %s", got)
	}
	password := filepath.Join(options.Dir, passwordName)
	info, err := os.Stat(password)
	must.NoError(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the password file has mode %v", info.Mode())
	}
	ask(t, p.URL(), writeNote)

	_, err = StartPostgres(t.Context(), options)
	wantError(t, err, options.Dir, "in use")
	wantError(t, RemovePostgres(t.Context(), options.Dir), "in use")

	must.NoError(t, p.Stop())
	p = startPostgres(t, options)
	wantNote(t, p)

	must.NoError(t, p.Stop())
	must.NoError(t, os.Remove(password))
	_, err = StartPostgres(t.Context(), options)
	wantError(t, err, passwordName, "to start empty")
}

func TestDirClosedToOthers(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	var progress strings.Builder
	options := PostgresOptions{Dir: keptDir(t), Fast: true, Progress: &progress}
	must.NoError(t, os.Chmod(options.Dir, 0o700))
	p := startPostgres(t, options)
	home := p.cluster.home
	ask(t, p.URL(), writeNote)
	must.NoError(t, p.Stop())

	// Only root runs the server as another user, and so has to move the data.
	recorded, _ := readLine(filepath.Join(options.Dir, pointerName))
	if moved, want := recorded == home && strings.Contains(progress.String(), home), os.Geteuid() == 0; moved != want {
		t.Errorf("the data is in %s, the record says %q, and progress says %q", home, recorded, progress.String())
	}
	p = startPostgres(t, options)
	wantNote(t, p)
	must.NoError(t, p.Stop())

	must.NoError(t, RemovePostgres(t.Context(), options.Dir))
	if exists(home) {
		t.Error("the data was not removed")
	}
}

func TestMissingDistantDataIsNotReplacedInSilence(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must.NoError(t, writeWhole(filepath.Join(dir, pointerName), filepath.Join(dir, "gone")+"\r\n"))
	_, err := StartPostgres(t.Context(), PostgresOptions{Dir: dir})
	wantError(t, err, "gone, which is not there", "start empty")
}
