package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/terminal"
	"github.com/semelhq/semel/internal/textfile"
)

const (
	// maxInput bounds a file, all of which is read and checked before anything is sent.
	maxInput  = 64 << 20
	stdinName = "standard input"
)

func readText(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxInput+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxInput:
		return nil, fmt.Errorf("%s is larger than %d MiB; split it", name, maxInput>>20)
	}
	if data, err = textfile.Decode(data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}

func readTextFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readText(path, file)
}

// readStdin gives up when ctx ends, though the read itself cannot be interrupted.
func (a *app) readStdin(ctx context.Context) ([]byte, error) {
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = readText(stdinName, a.stdin)
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// readIDs returns the arguments, or the lines of standard input if they are none or "-".
func (a *app) readIDs(ctx context.Context, args []string) ([]string, error) {
	if len(args) == 0 && terminal.Is(a.stdin) {
		return nil, usagef("give one or more ids, or pipe them in, one a line")
	}
	if len(args) == 0 || slices.Equal(args, []string{"-"}) {
		text, err := a.readStdin(ctx)
		if err != nil {
			return nil, err
		}
		args = nil
		for line := range strings.Lines(string(text)) {
			if id := strings.TrimSpace(line); id != "" {
				args = append(args, id)
			}
		}
		if len(args) == 0 {
			return nil, errors.New("standard input holds no id, so nothing was done")
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(args, func(id string) bool {
		repeated := seen[id]
		seen[id] = true
		return repeated
	}), nil
}

// jsonValue reads a flag that is JSON, or @FILE.
func jsonValue(text string) (json.RawMessage, error) {
	data := []byte(text)
	if path, ok := strings.CutPrefix(text, "@"); ok {
		var err error
		if data, err = readTextFile(path); err != nil {
			return nil, err
		}
	}
	if _, err := intent.Decode(data); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	return bytes.TrimSpace(data), nil
}
