package argschema

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// maxCheckTime bounds one check of arguments, for which the ledger waits. Without it a few hundred bytes
	// could take years, since a schema that is recursive under oneOf is tried once for each branch at each level.
	maxCheckTime = time.Second
	// timePerValue is added for each value, so that a long plain list passes on a busy machine. The largest intent gains 5 s.
	timePerValue = 20 * time.Microsecond
	// stepsPerLook is how many steps pass between two looks at the clock. A small check never looks, so a pause of the process cannot fail it.
	stepsPerLook = 256
)

var errTooSlow = errors.New("args: they take too long to check against the tool's schema; send fewer, shorter or less deeply nested values")

// A limit stops the checks of one schema that take too long.
type limit struct {
	// mu is held for a whole check, because the validator hands a pattern or a format nothing but the value.
	mu sync.Mutex
	// deadline is zero while the schema itself is being checked, which has no limit.
	deadline time.Time
	steps    int
	// backtracked is shared by all patterns, since a limit on each match would be multiplied by the number of texts.
	backtracked time.Duration
	// stopped says why the check was stopped, if it was.
	stopped error
}

// run makes one check. If that was stopped it fails, whatever it found,
// because under `not` a part that was stopped would let the arguments through.
func (l *limit) run(args any, check func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deadline = time.Now().Add(maxCheckTime + time.Duration(countValues(args))*timePerValue)
	l.steps, l.backtracked, l.stopped = 0, 0, nil
	err := check()
	if l.stopped != nil {
		return l.stopped
	}
	return err
}

func countValues(value any) int {
	count := 1
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			count += countValues(item)
		}
	case map[string]any:
		for _, member := range v {
			count += countValues(member)
		}
	}
	return count
}

// step returns an error once the check is stopped.
func (l *limit) step() error {
	l.steps++
	if l.stopped == nil && l.steps%stepsPerLook == 0 && !l.deadline.IsZero() && time.Now().After(l.deadline) {
		l.stopped = errTooSlow
	}
	return l.stopped
}

func (l *limit) stopAtPattern(source string) {
	l.stopped = fmt.Errorf("args: a text takes too long to check against the pattern %q; send a shorter or simpler one", cutText(source, maxFault))
}

// countSteps makes a step of each visit to a schema within a compiled document. The validator cannot be
// canceled, but it asks a schema's format before it follows anything, and goes no further if that fails.
func (l *limit) countSteps(compiler *jsonschema.Compiler, root map[string]any) {
	for _, p := range placesIn(root) {
		schema, err := compiler.Compile(schemaURL + "#" + (&url.URL{Fragment: p.pointer}).EscapedFragment())
		if err != nil {
			continue // The document has compiled, so nothing refers to this part.
		}
		schema.Format = l.countingFormat(schema.Format)
		if schema.Enum != nil { // It would be searched before the format is asked.
			schema.AllOf = append(schema.AllOf, &jsonschema.Schema{Enum: schema.Enum})
			schema.Enum = nil
		}
	}
}

// countingFormat takes a step, and then checks the schema's own format, which may be nil.
func (l *limit) countingFormat(own *jsonschema.Format) *jsonschema.Format {
	if own == nil {
		return &jsonschema.Format{Validate: func(any) error { return l.step() }}
	}
	return &jsonschema.Format{Name: own.Name, Validate: func(value any) error {
		if err := l.step(); err != nil {
			return err
		}
		return own.Validate(value)
	}}
}

// A limitedText makes a step of each character, and ends when the check is stopped.
type limitedText struct {
	text  *strings.Reader
	limit *limit
}

func (t limitedText) ReadRune() (r rune, size int, err error) {
	if t.limit.step() != nil {
		return 0, 0, io.EOF
	}
	return t.text.ReadRune()
}
