package argschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A check of arguments is bounded in steps. Without that a few hundred bytes could take
// years, since a schema that is recursive under oneOf is tried once for each branch at each level.
const (
	// Any check has baseSteps. It has stepsPerValue more for each value and one for each byte of text, up to maxSteps.
	baseSteps     = 50_000
	stepsPerValue = 100
	maxSteps      = 2_000_000
	// A step is a visit to a schema, or a look at a member, an item or a branch. It is counted in
	// parts, since a byte of text, or a character against one part of a pattern, costs much less.
	partsPerStep = 64
	// partsPerText is what a comparison with one text of an enum costs.
	partsPerText = 2
)

var errTooCostly = errors.New("args: they take too many steps to check against the tool's schema; send fewer, shorter or less deeply nested values")

// A limit stops a check that costs too much. It serves one compiled schema and one
// check at a time, because the validator hands a pattern or a format nothing but the value.
type limit struct {
	// most is zero while the schema itself is being checked, which has no limit. Both count parts.
	most, spent int
	// backtracked is shared by all patterns, since a limit on each match would be multiplied by the number of texts.
	backtracked time.Duration
	// stopped says why the check was stopped, if it was.
	stopped error
}

// run makes one check. If that was stopped it fails, whatever it found,
// because under `not` a part that was stopped would let the arguments through.
func (l *limit) run(args any, check func() error) error {
	values, bytes := measure(args)
	*l = limit{most: partsPerStep * min(baseSteps+stepsPerValue*values+bytes, maxSteps)}
	err := check()
	if l.stopped != nil {
		return l.stopped
	}
	return err
}

// measure counts the values within one, and the bytes of their names, texts and numbers.
func measure(value any) (values, bytes int) {
	add := func(inner any) {
		moreValues, moreBytes := measure(inner)
		values, bytes = values+moreValues, bytes+moreBytes
	}
	switch v := value.(type) {
	case string:
		bytes = len(v)
	case json.Number:
		bytes = len(v)
	case []any:
		for _, item := range v {
			add(item)
		}
	case map[string]any:
		for name, member := range v {
			bytes += len(name)
			add(member)
		}
	}
	return values + 1, bytes
}

// spend returns an error once the check is stopped.
func (l *limit) spend(parts int) error {
	l.spent += parts
	if l.stopped == nil && l.most > 0 && l.spent > l.most {
		l.stopped = errTooCostly
	}
	return l.stopped
}

func (l *limit) stopAtPattern(source string) {
	l.stopped = fmt.Errorf("args: a text takes too long to check against the pattern %q; send a shorter or simpler one", cutText(source, maxFault))
}

// countSteps has each visit to a schema within a compiled document pay first. The validator cannot be
// canceled, but it asks a schema's format before it follows anything, and goes no further if that fails.
func (l *limit) countSteps(compiler *jsonschema.Compiler, root map[string]any) {
	var schemas []*jsonschema.Schema
	for _, p := range placesIn(root) {
		// The document has compiled, so nothing refers to a part that does not.
		if schema, err := compiler.Compile(schemaURL + "#" + (&url.URL{Fragment: p.pointer}).EscapedFragment()); err == nil {
			schemas = append(schemas, schema)
		}
	}
	tags := tagsOfBranches(schemas)
	for _, schema := range schemas {
		schema.Format = l.payingFormat(schema, tags[schema])
		if schema.Enum != nil { // It would be searched before the format is asked.
			schema.AllOf = append(schema.AllOf, &jsonschema.Schema{Enum: schema.Enum})
			schema.Enum = nil
		}
	}
}

// payingFormat pays for a visit, and then checks the tags and the schema's own format.
func (l *limit) payingFormat(schema *jsonschema.Schema, tags []tag) *jsonschema.Format {
	own, unique := schema.Format, schema.UniqueItems
	fixed := partsPerStep * (1 + len(schema.AllOf) + len(schema.AnyOf) + len(schema.OneOf))
	if schema.Enum != nil {
		for _, choice := range schema.Enum.Values {
			if _, isText := choice.(string); isText {
				fixed += partsPerText
			} else {
				fixed += partsPerStep
			}
		}
	}
	format := &jsonschema.Format{Validate: func(value any) error {
		if l.stopped != nil {
			return l.stopped
		}
		if err := l.spend(fixed + partsToRead(value, unique)); err != nil {
			return err
		}
		if err := checkTags(tags, value); err != nil {
			return err
		}
		if own == nil {
			return nil
		}
		return own.Validate(value)
	}}
	if own != nil {
		format.Name = own.Name
	}
	return format
}

// partsToRead is what a visit costs by the size of its value. With whole, all that is within that is read too.
func partsToRead(value any, whole bool) int {
	if whole {
		values, bytes := measure(value)
		return partsPerStep*values + bytes
	}
	switch v := value.(type) {
	case string:
		return len(v)
	case json.Number:
		return len(v) * partsPerStep / 8
	case []any:
		return len(v) * partsPerStep
	case map[string]any:
		return len(v) * partsPerStep
	}
	return 0
}

// A limitedText pays for each character, and ends when the check is stopped.
type limitedText struct {
	text    *strings.Reader
	pattern *pattern
}

func (t limitedText) ReadRune() (r rune, size int, err error) {
	if t.pattern.limit.spend(t.pattern.width) != nil {
		return 0, 0, io.EOF
	}
	return t.text.ReadRune()
}
