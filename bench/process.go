package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/server"
	"github.com/semelhq/semel/internal/server/heap"
)

// asExecutor, in the environment, makes this program what `semel serve` is.
const asExecutor = "SEMEL_BENCH_EXECUTOR"

// profileTo, in the environment, is where an executor's process writes its profile.
const profileTo = "SEMEL_BENCH_PROFILE"

// serveIfAsked does not return in an executor's process.
func serveIfAsked() {
	if os.Getenv(asExecutor) == "" {
		return
	}
	if err := profiled(os.Getenv(profileTo), serve); err != nil {
		fmt.Fprintln(os.Stderr, "bench: executor:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// serve reads its configuration, prints its address when it is ready, and stops when its input ends.
// So it never outlives the benchmark.
func serve() error {
	heap.Tune()
	var text string
	if err := json.NewDecoder(os.Stdin).Decode(&text); err != nil {
		return err
	}
	cfg, err := config.Parse("semel.yaml", []byte(text))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	return server.Run(ctx, cfg, server.Options{
		Listener: listener, Log: zerolog.New(os.Stderr).Level(zerolog.WarnLevel),
		Ready: func() { _, _ = fmt.Fprintln(os.Stdout, listener.Addr()) },
	})
}

// startProcess runs an executor with its HTTP API in a process of its own. As that stops, peak is told its most memory.
func (p *parts) startProcess(ctx context.Context, s *stack, schema string, peak func(mb float64)) (address string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), asExecutor+"=1", profileTo+"="+s.executorProfile), os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return "", err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	s.executorPID = cmd.Process.Pid
	p.closers = append(p.closers, func() error {
		s.executorPID = 0
		peak(peakMB(cmd.Process.Pid))
		_ = in.Close()
		return cmd.Wait()
	})
	text := fmt.Sprintf("database: %q\nnats: %q\nnamespace: %s\n%s", s.databaseURL, s.nats.URL(), schema, s.semelConfig())
	if err := json.NewEncoder(in).Encode(text); err != nil {
		return "", err
	}
	if _, err := fmt.Fscanln(out, &address); err != nil {
		return "", fmt.Errorf("the executor stopped before it was ready: %w", err)
	}
	return address, nil
}
