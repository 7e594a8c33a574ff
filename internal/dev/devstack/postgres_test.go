package devstack

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/dev/must"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

// skipIfShort does as teststack.SkipIfShort, which this package lies below.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out tests that need a server")
	}
}

func startPostgres(t *testing.T, options PostgresOptions) *Postgres {
	t.Helper()
	p, err := StartPostgres(t.Context(), options)
	must.NoError(t, err)
	t.Cleanup(func() { must.NoError(t, p.Stop()) })
	return p
}

// keptDir is a Dir whose data is removed after the test, wherever it went.
func keptDir(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() { must.NoError(t, RemovePostgres(context.Background(), dir)) })
	return dir
}

// ask runs sql on a new connection, and returns the first value of its last result.
func ask(t *testing.T, url, sql string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must.NoError(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	must.NoError(t, err)
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

const (
	writeNote = "CREATE TABLE notes AS SELECT 'kept' AS note"
	settings  = "SELECT concat_ws(' ', current_setting('fsync'), current_setting('max_connections'), current_setting('listen_addresses'))"
)

func wantNote(t *testing.T, p *Postgres) {
	t.Helper()
	if got := ask(t, p.URL(), "TABLE notes"); got != "kept" {
		t.Errorf("the note is %q", got)
	}
}

func TestTemporaryPostgres(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	p, err := StartPostgres(ctx, PostgresOptions{Fast: true})
	cancel() // which must not stop the server
	must.NoError(t, err)
	defer func() { must.NoError(t, p.Stop()) }()
	folder := p.cluster.folder

	t.Run("is private", func(t *testing.T) {
		if got := ask(t, p.URL(), settings); got != "off 300 127.0.0.1" {
			t.Errorf("settings are %q", got)
		}
		_, err := StartPostgres(t.Context(), PostgresOptions{URL: strings.Replace(p.URL(), p.cluster.password, "hunter2", 1)})
		wantError(t, err, "password authentication failed")
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error shows the password: %v", err)
		}
	})
	t.Run("given by URL is left alone", func(t *testing.T) {
		given := startPostgres(t, PostgresOptions{URL: p.URL() + "&pool_max_conns=2"})
		wantError(t, given.Crash(), "only a private")
		must.NoError(t, given.Stop())
		ask(t, p.URL(), "SELECT 1")
	})
	t.Run("recovers from a crash", func(t *testing.T) {
		ask(t, p.URL(), writeNote)
		must.NoError(t, p.Crash())
		must.NoError(t, probeListen(p.port))
		must.NoError(t, p.Restart(t.Context()))
		wantNote(t, p)
		if log, _ := readLine(folder.file(logName)); !strings.Contains(log, "automatic recovery") {
			t.Errorf("the stop was clean:\n%s", log)
		}
		must.NoError(t, p.Restart(t.Context()))
		wantNote(t, p)
	})
	t.Run("says so when its port was taken", func(t *testing.T) {
		must.NoError(t, p.Crash())
		stranger, err := net.Listen("tcp", loopback(p.port))
		must.NoError(t, err)
		if err := p.Restart(t.Context()); !errors.Is(err, errPortTaken) {
			t.Errorf("Restart gave %v", err)
		}
		must.NoError(t, stranger.Close())
		must.NoError(t, p.Restart(t.Context()))
	})
	must.NoError(t, p.Stop())
	if exists(folder.path) {
		t.Error("temporary data is still there")
	}
}

// probeListen fails if a server is listening on port.
func probeListen(port int) error {
	listener, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return err
	}
	return listener.Close()
}

func TestUnreadableURLIsNotQuoted(t *testing.T) {
	t.Parallel()
	_, err := StartPostgres(t.Context(), PostgresOptions{URL: "postgres://u:hunter2@127.0.0.1:port/db"})
	wantError(t, err, "unreadable")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error shows the password: %v", err)
	}
}

func TestATakenPortIsReplaced(t *testing.T) {
	t.Parallel()
	var tried []int
	release, err := onFreePort(func(port int) error {
		if tried = append(tried, port); len(tried) < 3 {
			return errPortTaken
		}
		return nil
	})
	must.NoError(t, err)
	defer release()
	if len(tried) != 3 || tried[2] >= 32768 {
		t.Errorf("tried %v", tried)
	}
}

func TestReservedPortsDiffer(t *testing.T) {
	t.Parallel()
	seen := map[int]bool{}
	for range 600 { // enough that unreserved draws would almost surely collide
		port, release, err := ReservePort()
		must.NoError(t, err)
		t.Cleanup(release)
		if seen[port] {
			t.Fatalf("port %d was given twice", port)
		}
		seen[port] = true
	}
}
