package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/text/terminal"
	"github.com/semelhq/semel/internal/text/textfile"
)

const stdinName = "standard input"

// maxInput bounds a file, all of which is read and checked before anything is sent.
var maxInput = textfile.Limit{MiB: 64, Cure: "split it"}

// interruptibly runs work that heeds no context. When ctx ends it gives up, and leaves the work running.
func interruptibly[T any](ctx context.Context, work func() (T, error)) (none T, _ error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (a *app) readStdin(ctx context.Context) ([]byte, error) {
	return interruptibly(ctx, func() ([]byte, error) { return maxInput.Read(stdinName, a.stdin) })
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
			if id := idOfLine(line); id != "" {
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

// lineOfID is the line from which idOfLine gets this id and no other. An agent
// chooses its ids, so "a " must not reach the next command as "a".
func lineOfID(id string) string {
	if idOfLine(id) == id && terminal.Line(id) == id {
		return id
	}
	return string(expr.AppendJSON(nil, id))
}

// idOfLine takes an id as it stands, or as a JSON string.
func idOfLine(line string) string {
	line = strings.Trim(strings.TrimSpace(line), "\ufeff") // files that were joined have a mark each
	var quoted string
	if strings.HasPrefix(line, `"`) && json.Unmarshal([]byte(line), &quoted) == nil {
		return quoted
	}
	return line
}

// jsonValue reads a flag that is JSON, or @FILE.
func jsonValue(text string) (json.RawMessage, error) {
	data := []byte(text)
	if path, ok := strings.CutPrefix(text, "@"); ok {
		var err error
		data, err = maxInput.ReadFile(path)
		if err != nil {
			return nil, err
		}
	}
	if _, err := intent.Decode(data); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	return bytes.TrimSpace(data), nil
}
