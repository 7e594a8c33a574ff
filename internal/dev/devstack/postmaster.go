package devstack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	startTimeout = 2 * time.Minute // crash recovery on a busy machine
	stopTimeout  = time.Minute     // a last checkpoint on a slow disk
	logTailBytes = 2000            // of the log, quoted in an error
)

type stopMode int

const (
	stopClean     stopMode = iota // ends sessions and writes a checkpoint
	stopImmediate                 // writes nothing, so the next start recovers
)

// A postmaster is one run of the server.
type postmaster struct {
	process *os.Process
	pgCtl   string
	exited  chan struct{}
}

// start runs the server on port, and returns once it takes connections.
func (c *cluster) start(ctx context.Context, port int, options PostgresOptions) (*postmaster, error) {
	log, err := os.OpenFile(c.folder.file(logName), os.O_CREATE|os.O_TRUNC|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	args := []string{"-D", c.data(), "-h", "127.0.0.1", "-p", strconv.Itoa(port),
		"-c", "unix_socket_directories=", "-c", "max_connections=300", "-c", "log_checkpoints=off"}
	if options.Fast {
		// Commits still reach the system before they are confirmed, so they survive Crash.
		args = append(args, "-c", "fsync=off", "-c", "full_page_writes=off")
	}
	// The context bounds the start, not the server's life.
	cmd := c.user.command(context.WithoutCancel(ctx), c.binaries.program("postgres"), args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(cmd.Environ(), options.Env...)
	if err := c.folder.watchdog.start(cmd); err != nil {
		return nil, fmt.Errorf("start PostgreSQL: %w", err)
	}
	p := &postmaster{process: cmd.Process, pgCtl: c.binaries.program("pg_ctl"), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the log says more than the exit code
		close(p.exited)
	}()

	err = poll(ctx, startTimeout, func() (bool, error) {
		if p.hasExited() {
			return false, errors.New("it exited")
		}
		return p.isReady(c.data()), nil
	})
	if err == nil {
		return p, nil
	}
	err = errors.Join(err, p.stop(stopImmediate))
	text, _ := readLine(log.Name())
	if strings.Contains(text, "could not bind") {
		err = errPortTaken
	}
	return nil, fmt.Errorf("start PostgreSQL on port %d: %w\n%s", port, err, text[max(0, len(text)-logTailBytes):])
}

// isReady reads the server's own status file, as pg_ctl does. Connecting
// instead could reach a stranger who took the port.
func (p *postmaster) isReady(data string) bool {
	const pidLine, statusLine = 0, 7
	text, _ := readLine(filepath.Join(data, "postmaster.pid"))
	lines := strings.Split(text, "\n")
	return len(lines) > statusLine &&
		strings.TrimSpace(lines[pidLine]) == strconv.Itoa(p.process.Pid) &&
		strings.TrimSpace(lines[statusLine]) == "ready"
}

func (p *postmaster) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// stop returns once the server has gone, using more force if it must.
func (p *postmaster) stop(mode stopMode) error {
	for ; mode <= stopImmediate; mode++ {
		if p.hasExited() {
			return nil
		}
		// This fails if the server has just gone; otherwise the next step follows.
		_ = signalPostgres(p.pgCtl, p.process, mode)
		select {
		case <-p.exited:
			return nil
		case <-time.After(stopTimeout):
		}
	}
	return errors.Join(errors.New("PostgreSQL would not stop, and was killed"), p.process.Kill())
}
