package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	simulator = "./internal/evidence/sim/cmd/simulate"
	// trialWithin bounds one build and its run.
	trialWithin = 10 * time.Minute
)

// A bench builds patched programs in a folder of its own, and runs them.
type bench struct {
	root, folder string
	intents      int
}

// judge names what is to catch a patch.
func (p patch) judge() string {
	if p.test == "" {
		return "the simulator"
	}
	return p.test
}

// try runs a patch's judge, with or without the patch. It returns the judge's
// words if that objected. A program that does not build has caught nothing.
func (b bench) try(ctx context.Context, p patch, patched bool) (objection string, err error) {
	ctx, cancel := context.WithTimeout(ctx, trialWithin)
	defer cancel()
	program := filepath.Join(b.folder, "judge")
	build, target := []string{"build"}, simulator
	run, dir := []string{"-intents", strconv.Itoa(b.intents)}, b.root
	if p.test != "" {
		build, target = []string{"test", "-c", "-vet=off"}, p.pkg
		run, dir = []string{"-test.v", "-test.run", "^" + p.test + "$"}, filepath.Join(b.root, p.pkg)
	}
	if patched {
		overlay, err := b.overlay(p)
		if err != nil {
			return "", err
		}
		build = append(build, "-overlay", overlay)
	}
	if out, err := command(ctx, b.root, "go", append(build, "-o", program, target)...); err != nil {
		return "", fmt.Errorf("%s does not build: %w\n%s", p.name, err, out)
	}
	out, err := command(ctx, dir, program, run...)
	_, objected := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("%s: %w", p.name, ctx.Err())
	case objected:
		return out + "\n", nil
	case err == nil && p.test != "" && !strings.Contains(out, "--- PASS: "+p.test):
		return "", fmt.Errorf("%s has no test %s", p.pkg, p.test)
	}
	return "", err
}

func (b bench) overlay(p patch) (path string, err error) {
	source, err := p.apply(b.root)
	if err != nil {
		return "", err
	}
	patched, path := filepath.Join(b.folder, "patched.go"), filepath.Join(b.folder, "overlay.json")
	overlay, _ := json.Marshal(map[string]any{"Replace": map[string]string{filepath.Join(b.root, p.file): patched}}) // strings always encode
	return path, errors.Join(os.WriteFile(patched, []byte(source), 0o600), os.WriteFile(path, overlay, 0o600))
}

func command(ctx context.Context, dir, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.WaitDelay = dir, 5*time.Second
	out, err := cmd.CombinedOutput()
	return string(out), err
}
