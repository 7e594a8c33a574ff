// Package argschema owns the JSON Schemas of tools' arguments. It reads them as people and
// generators write them, and checks arguments against them. It never loads another document.
package argschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/semelhq/semel/internal/text/plainjson"
)

const schemaURL = "semel:///input"

// A Schema checks arguments. It is safe for concurrent use.
type Schema struct {
	// JSON is the schema to show to agents. It is the text that was given, unless that had OpenAPI 3.0's keywords.
	JSON json.RawMessage

	document      any
	admitsObjects bool
	// idle has the checkers that are not in use. A check that finds none compiles its own, and so waits for no other.
	idle chan *checker
}

const maxIdleCheckers = 8

// A checker makes one check at a time.
type checker struct {
	compiled *jsonschema.Schema
	limit    limit
}

func newChecker(document any) (c *checker, err error) {
	c = &checker{}
	compiler := newCompiler(&c.limit)
	c.compiled, err = compileWith(compiler, document)
	if err != nil {
		return nil, explain(err)
	}
	root, _ := document.(map[string]any)
	c.limit.countSteps(compiler, root)
	return c, nil
}

// Compile reads a schema whose author can correct it, so a keyword that cannot be used is an error.
func Compile(raw json.RawMessage) (*Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	if path, found := oversizedNumber(document); found {
		return nil, fmt.Errorf("the number at input%s has more than %d digits; use a smaller one", path, maxDigits)
	}
	root, isObject := document.(map[string]any)
	if isObject && translateOpenAPI(root) {
		raw, err = plainjson.Marshal(root)
		if err != nil {
			return nil, err
		}
	}
	c, err := newChecker(document)
	if err != nil {
		return nil, err
	}
	s := &Schema{JSON: raw, document: document, idle: make(chan *checker, maxIdleCheckers)}
	s.admitsObjects = c.compiled.Types == nil || slices.Contains(c.compiled.Types.ToStrings(), "object")
	s.idle <- c
	return s, nil
}

// CompileForeign reads somebody else's schema. It leaves out each keyword that cannot be used, and keeps the others.
func CompileForeign(raw json.RawMessage) (*Schema, error) {
	s, err := Compile(raw)
	if err == nil {
		return s, nil
	}
	document, _ := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	root, ok := document.(map[string]any)
	if !ok {
		return nil, err
	}
	Repair(root)
	raw, err = plainjson.Marshal(root)
	if err != nil {
		return nil, err
	}
	return Compile(raw)
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

func newCompiler(l *limit) *jsonschema.Compiler {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(noLoader{})
	compiler.UseRegexpEngine(l.compilePattern)
	return compiler
}

func compiles(document any) bool {
	_, err := compileWith(newCompiler(&limit{}), document)
	return err == nil
}

func compileWith(compiler *jsonschema.Compiler, document any) (*jsonschema.Schema, error) {
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL)
}

func explain(err error) error {
	if _, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return errors.New("the schema refers to another document, and none is ever loaded; copy what it needs into $defs")
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if faults, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			return fmt.Errorf("is not a valid JSON Schema: %s", describeFaults("input", faults))
		}
	}
	return fmt.Errorf("is not a valid JSON Schema: %s", cutText(strings.ReplaceAll(err.Error(), schemaURL, ""), maxFault))
}

// AdmitsObjects is false if the schema's type is some other.
func (s *Schema) AdmitsObjects() bool { return s.admitsObjects }

// Validate says what is wrong with some arguments, in words for the agent that sent them.
func (s *Schema) Validate(args map[string]any) error {
	if path, found := oversizedNumber(args); found {
		return fmt.Errorf("args%s: a number of more than %d digits cannot be checked; send a smaller one", cutText(path, maxFault), maxDigits)
	}
	err := s.check(args)
	if faults, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return errors.New(describeFaults("args", faults))
	}
	return err
}

func (s *Schema) check(args map[string]any) (err error) {
	var c *checker
	select {
	case c = <-s.idle:
	default:
		c, err = newChecker(s.document)
		if err != nil {
			return err
		}
	}
	err = c.limit.run(args, func() error { return c.compiled.Validate(args) })
	select {
	case s.idle <- c:
	default:
	}
	return err
}
