package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/dev/devstack"
	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/door/console"
	"github.com/semelhq/semel/internal/server"
	"github.com/semelhq/semel/internal/text/terminal"
)

func (a *app) dev() *cobra.Command {
	cmd := &cobra.Command{
		Use: "dev", Short: "Run an executor with its own NATS and PostgreSQL", Args: cobra.NoArgs,
		Long: "Run an executor with embedded NATS and a private PostgreSQL, kept in .semel/ beside the configuration.\n" +
			"In that folder and below it, the other commands need no URL and no token. It prints a link that signs in to the console.\n" +
			"SIGHUP reloads the configuration.",
	}
	a.configFlag(cmd)
	level := logLevelFlag(cmd, "warn")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, reload, stop := a.onHangup(cmd.Context())
		defer stop()
		err := a.runDev(ctx, *level, reload)
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	return cmd
}

func (a *app) runDev(ctx context.Context, level string, reload <-chan os.Signal) (err error) {
	cfg, err := a.loadLocalConfig()
	if err != nil {
		return err
	}
	folder, err := makeDevFolder(ctx, a.config)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("%w; stop what uses the address, or set another `listen` in %s", err, a.config)
	}
	defer func() { _ = listener.Close() }()
	file := &devFile{URL: localURL(listener, cfg), AgentToken: rand.Text(), OperatorToken: rand.Text(), path: filepath.Join(folder, devFileName)}
	cfg.Secrets.Add(file.AgentToken, file.OperatorToken)

	if cfg.Database.URL == "" {
		postgres, startErr := devstack.StartPostgres(ctx, devstack.PostgresOptions{Dir: folder, Progress: a.stderr})
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, postgres.Stop()) }()
		cfg.Database.URL, cfg.Database.Migrate, file.Database = postgres.URL(), true, postgres.URL()
	}
	if cfg.NATS.URL == "" {
		broker, startErr := startDevNATS(folder)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, broker.Stop()) }()
		cfg.NATS, file.NATS = config.NATS{URL: broker.URL()}, broker.URL()
	}
	if err := file.write(); err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.path) }() // one that is left is known to be stale when it is tried
	code := rand.Text()                         // not the token, which must stay out of terminals and of a browser's history
	return runServer(ctx, cfg, server.Options{
		Log: a.logger(level), Listener: listener, Links: map[string]string{code: file.OperatorToken},
		Ready:  func() { a.welcome(cfg, file, console.SignInLink(file.URL, code)) },
		Reload: reload, Reloaded: func(changes []string) {
			a.log.Linef("Reloaded %s: %s.", a.config, cmp.Or(strings.Join(changes, ", "), "nothing changed"))
		},
		Callers: map[string]access.Actor{
			file.AgentToken:    {Name: "dev", Works: []string{"*"}, Runs: []string{"*"}},
			file.OperatorToken: {Name: "dev", Operator: true, Roles: []string{access.AnyRole}},
		},
	})
}

func makeDevFolder(ctx context.Context, configPath string) (string, error) {
	folder, err := filepath.Abs(filepath.Join(filepath.Dir(configPath), devFolder))
	if err != nil {
		return "", err
	}
	if earlier, _ := readDevFile(filepath.Join(folder, devFileName)); earlier != nil && earlier.answers(ctx) {
		return "", fmt.Errorf("`semel dev` is already running for this folder, at %s; use that one, or stop it first", earlier.URL)
	}
	// PostgreSQL may run as another user, who must be able to pass through. What is secret has its own mode.
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	return folder, os.WriteFile(filepath.Join(folder, ".gitignore"), []byte("*\n"), 0o644)
}

func (d *devFile) answers(ctx context.Context) bool {
	client, err := apiclient.New(d.URL, d.OperatorToken)
	if err != nil {
		return false
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err = client.Tools(ctx)
	return err == nil
}

func localURL(listener net.Listener, cfg *config.Config) string {
	scheme := "http"
	if cfg.Certificate != nil {
		scheme = "https"
	}
	if address, ok := listener.Addr().(*net.TCPAddr); ok && address.IP.IsUnspecified() {
		return fmt.Sprintf("%s://127.0.0.1:%d", scheme, address.Port)
	}
	return scheme + "://" + listener.Addr().String()
}

// startDevNATS takes last time's port if it is free, so that agents need not be told a new one.
func startDevNATS(folder string) (*devstack.NATS, error) {
	path := filepath.Join(folder, "nats.port")
	saved, _ := os.ReadFile(path)
	port, _ := strconv.Atoi(strings.TrimSpace(string(saved)))
	probe, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil || probe.Close() != nil {
		port = 0
	}
	broker, err := devstack.StartNATS(devstack.NATSOptions{Dir: folder, Port: port, Protected: true})
	if err != nil {
		return nil, err
	}
	_, taken, _ := net.SplitHostPort(broker.Address())
	if err := os.WriteFile(path, []byte(taken+"\n"), 0o644); err != nil {
		return nil, errors.Join(err, broker.Stop())
	}
	return broker, nil
}

func (a *app) welcome(cfg *config.Config, file *devFile, link string) {
	if a.json {
		a.out.JSON(map[string]string{"url": file.URL, "nats": file.NATS, "tokens": file.path, "console": link})
		return
	}
	broker, database := "the one in "+a.config, "the one in "+a.config
	// The URLs hold passwords, so they are not printed.
	if file.NATS != "" {
		broker = `private; its URL is "nats" in ` + file.path
	}
	if file.Database != "" {
		database = `private; its URL is "database" in ` + file.path
	}
	places := &terminal.Table{Indent: 2}
	places.Field("Console", link)
	places.Field("HTTP", file.URL)
	places.Field("NATS", fmt.Sprintf("%s, subject %s.intents.dev", broker, cfg.Namespace))
	places.Field("PostgreSQL", database)
	places.Field("Tokens", file.path+", for the agent dev and the operator dev")
	places.Field("Reload", fmt.Sprintf("kill -HUP %d, after a change to %s", os.Getpid(), a.config))
	a.log.Linef("%s", terminal.Green.Of("Semel is ready. Ctrl-C stops it."))
	a.log.Table(places)
	// Only the sample's harmless tool is offered: any other may have a real effect.
	try := "semel tool list"
	if ping := cfg.Tools["ping"]; ping != nil && ping.Contract.Effect == classifier.Read {
		try = `echo '{"id": "hello-1", "tool": "ping"}' | semel submit --wait 5s`
	}
	a.log.Linef("In another terminal, in %s, try:\n  %s", filepath.Dir(filepath.Dir(file.path)), try)
}
