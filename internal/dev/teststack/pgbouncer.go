//go:build pgbouncer

package teststack

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/semelhq/semel/internal/dev/must"
)

// PgBouncer starts the installed one in transaction mode, and returns a URL through it.
// It takes its few server connections in turn, so whatever relies on a session fails at once.
func (s *Stack) PgBouncer(t testing.TB) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer"
	}
	database, err := pgconn.ParseConfig(s.DatabaseURL)
	must.Succeed(t, "read the database's URL", err)
	port, folder := FreePort(t), t.TempDir()
	settings := fmt.Sprintf(`[databases]
pooled = host=%s port=%d dbname=%s user=%s password='%s'
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
`, database.Host, database.Port, database.Database, database.User, database.Password, port)
	if os.Geteuid() == 0 { // as whom it refuses to run
		settings += "user = nobody\n"
	}
	path := filepath.Join(folder, "pgbouncer.ini")
	must.Succeed(t, "write PgBouncer's settings", os.WriteFile(path, []byte(settings), 0o600))

	cmd := exec.Command(program, path)
	cmd.Stderr = t.Output()
	must.Succeed(t, "start PgBouncer, which must be installed", cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it was killed
	})
	address := fmt.Sprintf("127.0.0.1:%d", port)
	Eventually(t, "PgBouncer to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return (&url.URL{Scheme: "postgres", User: url.User(database.User), Host: address, Path: "pooled"}).String()
}
