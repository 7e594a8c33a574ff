package argschema

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// maxMatchTime bounds the backtracking in one check of arguments. No match begins after it has
	// been spent, and one match is stopped after as long, which the engine notices within 200 ms.
	maxMatchTime = 250 * time.Millisecond
	// maxBacktrackSlots bounds a match's memory. It lets a repeated group pass over the longest text of an intent.
	maxBacktrackSlots = 1 << 22
)

// A patternSet is the patterns of one schema. They share a time limit, since a
// limit on each match would be multiplied by the number of texts in the arguments.
type patternSet struct {
	// mu is held for a whole check, because the validator hands a pattern nothing but the text.
	mu    sync.Mutex
	spent time.Duration
	// stopped is the pattern at which the check ran out of time or memory.
	stopped *pattern
}

// A pattern has at least one of its two engines.
type pattern struct {
	set    *patternSet
	source string
	ecma   *regexp2.Regexp
	// linear is Go's engine, which never backtracks.
	linear *regexp.Regexp
}

// compile reads ECMA-262 with its u flag, as JSON Schema asks. What is not valid there is read as
// Go and Rust write it, such as (?i) and [[:alpha:]], or else as JavaScript does without the flag.
func (s *patternSet) compile(source string) (jsonschema.Regexp, error) {
	p := &pattern{set: s, source: source}
	p.linear, _ = regexp.Compile(source)
	var err error
	p.ecma, err = compileECMA(source, regexp2.ECMAScript|regexp2.Unicode)
	switch {
	case err != nil && p.linear != nil:
		return p, nil
	case err != nil:
		p.ecma, err = compileECMA(source, regexp2.ECMAScript)
	case strings.Contains(source, "[]"), strings.Contains(source, "[^]"):
		p.linear = nil // Go takes this ] for a member of the class, and ECMA-262 for its end.
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

func compileECMA(source string, flags regexp2.RegexOptions) (*regexp2.Regexp, error) {
	compiled, err := regexp2.Compile(source, flags, regexp2.OptionMaxBacktrackingStackSize(maxBacktrackSlots))
	if err != nil {
		return nil, err
	}
	compiled.MatchTimeout = maxMatchTime
	return compiled, nil
}

// limit runs one check. If a match was stopped the check fails, whatever it
// found, because under `not` a failed match would let the arguments through.
func (s *patternSet) limit(check func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spent, s.stopped = 0, nil
	err := check()
	if s.stopped != nil {
		return fmt.Errorf("args: a text takes too long to check against the pattern %q; send a shorter or simpler one", cutText(s.stopped.source, maxFault))
	}
	return err
}

func (p *pattern) String() string { return p.source }

// MatchString uses the linear engine wherever it gives ECMA-262's answer.
func (p *pattern) MatchString(text string) bool {
	if p.ecma == nil || p.linear != nil && !strings.ContainsFunc(text, enginesDisagreeOn) {
		return p.linear.MatchString(text)
	}
	if p.set.stopped != nil {
		return false
	}
	began := time.Now()
	matches, err := p.ecma.MatchString(text)
	p.set.spent += time.Since(began)
	if err != nil || p.set.spent > maxMatchTime {
		p.set.stopped = p
	}
	return matches
}

// enginesDisagreeOn is true of the characters that `.` or `\s` matches in only one of the two engines.
func enginesDisagreeOn(r rune) bool {
	return r == '\r' || r == '\v' || r == '\ufeff' || r > unicode.MaxASCII && unicode.IsSpace(r)
}
