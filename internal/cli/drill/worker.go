package drill

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/tool"
)

// A Worker is the user's program, which takes its jobs from the drill.
type Worker struct {
	jobServer *jobServer
	// proxy is nil if the provider's address was not given.
	proxy   *proxy
	servers []*http.Server
	kill    context.CancelFunc
	// ended is closed when the program has ended. Only then may exit and stderr be read.
	ended  chan struct{}
	exit   error
	stderr head
	declaration
}

// A declaration is the JSON in which a worker declared its tools, and the drilled one as the file amends it.
type declaration struct {
	text []byte
	tool *tool.Tool
	err  error
}

// StartWorker runs a shell command, and waits until it has declared the tool. It gives it no job.
// Provider is the base URL of the provider that the tool calls, and may be empty.
func StartWorker(ctx context.Context, cfg *config.Config, name, command, provider string) (*Worker, error) {
	if cfg.Tools[name] != nil {
		return nil, fmt.Errorf("the configuration has Semel call the tool %.200q itself; leave out --worker", name)
	}
	ctx, kill := context.WithCancel(ctx)
	w := &Worker{kill: kill, ended: make(chan struct{})}
	w.jobServer = newJobServer(cfg, name, rand.Text(), w.ended)
	if err := w.start(ctx, command, provider); err != nil {
		close(w.ended)
		w.Stop()
		return nil, err
	}
	select {
	case w.declaration = <-w.jobServer.declared:
	case <-w.ended:
		w.err = errors.Join(ctx.Err(), w.checkRunning())
	case <-time.After(setUpWithin):
		w.err = fmt.Errorf("--worker did not ask for work within %s; have it use SEMEL_URL and SEMEL_TOKEN, and no address of its own", formatDuration(setUpWithin))
	}
	if w.err != nil {
		w.Stop()
		return nil, w.err
	}
	w.tool.Driver = workerDriver{w.tool.Driver, w.jobServer}
	return w, nil
}

func (w *Worker) start(ctx context.Context, command, provider string) error {
	address, err := w.serve(ctx, w.jobServer)
	if err != nil {
		return err
	}
	cmd := shell(ctx, command)
	cmd.Env = append(os.Environ(), "SEMEL_URL="+address, "SEMEL_TOKEN="+w.jobServer.token)
	if provider != "" {
		w.proxy, err = newProxy(provider)
		if err != nil {
			return err
		}
		address, err = w.serve(ctx, w.proxy)
		if err != nil {
			return err
		}
		cmd.Env = append(cmd.Env, "SEMEL_PROVIDER_URL="+address+w.proxy.basePath)
	}
	cmd.Stderr, cmd.WaitDelay = &w.stderr, time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		w.exit = cmd.Wait()
		close(w.ended)
	}()
	return nil
}

// serve gives the URL of a new server on loopback.
func (w *Worker) serve(ctx context.Context, handler http.Handler) (string, error) {
	listener, err := listen(ctx, "")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: setUpWithin, ErrorLog: log.New(io.Discard, "", 0)}
	w.servers = append(w.servers, server)
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String(), nil
}

// Stop kills the program, and waits for it to end.
func (w *Worker) Stop() {
	w.kill()
	<-w.ended
	for _, server := range w.servers {
		_ = server.Close()
	}
}

// checkRunning never quotes the command, which may hold a secret.
func (w *Worker) checkRunning() error {
	select {
	case <-w.ended:
	default:
		return nil
	}
	// An interpreter gives the cause after the stack.
	said, _ := w.jobServer.config.Secrets.ScrubBroken(w.stderr)
	lines := strings.Split(strings.TrimSpace(string(said)), "\n")
	last := head(lines[len(lines)-1])
	how := "exit status 0"
	if w.exit != nil {
		how = w.exit.Error()
	}
	return fmt.Errorf("--worker ended (%s), saying %q; give a command that stays in the foreground and asks for work until it is stopped", how, last.quote(w.jobServer.config.Secrets))
}
