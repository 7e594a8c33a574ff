package argschema

import (
	"regexp"
	"regexp/syntax"
	"strings"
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

// A pattern has at least one of its two engines.
type pattern struct {
	limit  *limit
	source string
	ecma   *regexp2.Regexp
	// linear is Go's engine, which never backtracks. It can still be slow, as [a-z]{1,1000}@ is on a long text.
	linear *regexp.Regexp
	// width is how many parts of the pattern the linear engine may try at one character.
	width int
}

// compilePattern reads ECMA-262 with its u flag, as JSON Schema asks. What is not valid there is read as
// Go and Rust write it, such as (?i) and [[:alpha:]], or else as JavaScript does without the flag.
func (l *limit) compilePattern(source string) (jsonschema.Regexp, error) {
	p := &pattern{limit: l, source: source}
	p.linear, _ = regexp.Compile(source)
	p.width = widthOf(source)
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

func widthOf(source string) int {
	parsed, err := syntax.Parse(source, syntax.Perl)
	// A bound on a length, such as ^.{1,1000}$, is long once it is written out. But it can be at only one place in that.
	if err != nil || strings.HasPrefix(source, "^") && strings.Count(source, "{") == 1 && !strings.ContainsAny(source, "*+|") {
		return len(source)
	}
	program, _ := syntax.Compile(parsed.Simplify()) // It fails for no pattern that parses.
	return len(program.Inst)
}

func compileECMA(source string, flags regexp2.RegexOptions) (*regexp2.Regexp, error) {
	compiled, err := regexp2.Compile(source, flags, regexp2.OptionMaxBacktrackingStackSize(maxBacktrackSlots))
	if err != nil {
		return nil, err
	}
	compiled.MatchTimeout = maxMatchTime
	return compiled, nil
}

func (p *pattern) String() string { return p.source }

// MatchString uses the linear engine wherever it gives ECMA-262's answer.
func (p *pattern) MatchString(text string) bool {
	if p.limit.stopped != nil {
		return false
	}
	if p.ecma == nil || p.linear != nil && !strings.ContainsFunc(text, enginesDisagreeOn) {
		return p.linear.MatchReader(limitedText{strings.NewReader(text), p})
	}
	began := time.Now()
	matches, err := p.ecma.MatchString(text)
	p.limit.backtracked += time.Since(began)
	if err != nil || p.limit.backtracked > maxMatchTime {
		p.limit.stopAtPattern(p.source)
	}
	return matches
}

// enginesDisagreeOn is true of the characters that `.` or `\s` matches in only one of the two engines.
func enginesDisagreeOn(r rune) bool {
	return r == '\r' || r == '\v' || r == '\ufeff' || r > unicode.MaxASCII && unicode.IsSpace(r)
}
