package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	schemakind "github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/text/suggest"
)

const (
	// maxDigits bounds a number's length and its exponent. The validator
	// multiplies numbers out, which for 1e999999999 would not end.
	maxDigits = 1000
	// maxFaults and maxFault bound what an agent is told.
	maxFaults = 5
	maxFault  = 250

	schemaURL = "semel:///input"
)

var english = message.NewPrinter(language.English)

type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

func readInput(v value) (json.RawMessage, func(*intent.Args) error) {
	if !v.given() {
		return nil, nil
	}
	if !v.is(mapKind) {
		v.fail("must be a JSON Schema, such as {type: object, required: [order]}")
		return nil, nil
	}
	before := len(v.problems)
	constant, _, _ := v.json(nil).Eval(nil) // it has no holes
	if len(v.problems) > before {
		return nil, nil
	}
	raw := expr.AppendJSON(nil, constant)
	schema, err := compileSchema(raw)
	if err != nil {
		v.fail("%v", err)
		return nil, nil
	}
	if schema.Types != nil && !slices.Contains(schema.Types.ToStrings(), "object") {
		v.fail("arguments are always an object, so no intent could pass; write type: object")
	}
	warnOfKeywords(v)
	return raw, func(args *intent.Args) error { return validate(schema, args.Value()) }
}

func compileSchema(raw []byte) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	if path, found := oversizedNumber(document); found {
		return nil, fmt.Errorf("the number at input%s has more than %d digits; use a smaller one", path, maxDigits)
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(schemaURL)
	var (
		load    *jsonschema.LoadURLError
		invalid *jsonschema.SchemaValidationError
		faults  *jsonschema.ValidationError
	)
	switch {
	case err == nil:
		return schema, nil
	case errors.As(err, &load):
		return nil, errors.New("the schema refers to another document, and none is ever loaded; copy what it needs into $defs")
	case errors.As(err, &invalid) && errors.As(invalid.Err, &faults):
		return nil, fmt.Errorf("is not a valid JSON Schema: %s", describeFaults("input", faults))
	}
	return nil, fmt.Errorf("is not a valid JSON Schema: %s", cutText(strings.ReplaceAll(err.Error(), schemaURL, ""), maxFault))
}

func validate(schema *jsonschema.Schema, args map[string]any) error {
	if path, found := oversizedNumber(args); found {
		return fmt.Errorf("args%s: a number of more than %d digits cannot be checked; send a smaller one", cutText(path, maxFault), maxDigits)
	}
	err := schema.Validate(args)
	if faults := (*jsonschema.ValidationError)(nil); errors.As(err, &faults) {
		return errors.New(describeFaults("args", faults))
	}
	return err
}

// oversizedNumber gives the least path of one, so that the answer is the same each time.
func oversizedNumber(value any) (path string, found bool) {
	switch v := value.(type) {
	case json.Number:
		exponent := 0
		if at := strings.IndexAny(string(v), "eE"); at >= 0 {
			exponent, _ = strconv.Atoi(string(v[at+1:])) // one that is out of range becomes the nearest that is not
		}
		return "", len(v) > maxDigits || exponent > maxDigits || exponent < -maxDigits
	case []any:
		for i, item := range v {
			if rest, found := oversizedNumber(item); found {
				return "." + strconv.Itoa(i) + rest, true
			}
		}
	case map[string]any:
		for name, member := range v {
			if rest, oversized := oversizedNumber(member); oversized && (!found || "."+name+rest < path) {
				path, found = "."+name+rest, true
			}
		}
	}
	return path, found
}

// describeFaults sorts them, since the validator meets them in the order of a map.
func describeFaults(root string, top *jsonschema.ValidationError) string {
	var leaves []*jsonschema.ValidationError
	var gather func(*jsonschema.ValidationError)
	gather = func(fault *jsonschema.ValidationError) {
		if len(fault.Causes) == 0 {
			leaves = append(leaves, fault)
		}
		for _, cause := range fault.Causes {
			gather(cause)
		}
	}
	gather(top)
	slices.SortStableFunc(leaves, func(a, b *jsonschema.ValidationError) int {
		return slices.Compare(a.InstanceLocation, b.InstanceLocation)
	})
	var lines []string
	for _, fault := range leaves[:min(len(leaves), maxFaults)] {
		if extra, ok := fault.ErrorKind.(*schemakind.AdditionalProperties); ok {
			slices.Sort(extra.Properties)
		}
		path := strings.Join(append([]string{root}, fault.InstanceLocation...), ".")
		lines = append(lines, cutText(path, maxFault/2)+": "+cutText(fault.ErrorKind.LocalizedString(english), maxFault))
	}
	lines = slices.Compact(lines)
	if len(leaves) > maxFaults {
		lines = append(lines, fmt.Sprintf("and %d more", len(leaves)-maxFaults))
	}
	return strings.Map(printable, strings.Join(lines, "; "))
}

// compileInput checks arguments against a schema that an MCP server has given.
func compileInput(raw json.RawMessage) (func(*intent.Args) error, error) {
	schema, err := compileSchema(raw)
	if err != nil {
		return nil, err
	}
	return func(args *intent.Args) error { return validate(schema, args.Value()) }, nil
}

// checkingKeywords are the keywords of JSON Schema whose misspelling would let bad arguments through.
var checkingKeywords = []string{
	"type", "enum", "const", "required", "properties", "additionalProperties", "patternProperties", "items", "prefixItems",
	"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "pattern",
	"minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties", "allOf", "anyOf", "oneOf",
}

// warnOfKeywords points out near misses, which JSON Schema ignores in silence.
func warnOfKeywords(schema value) {
	if !schema.is(mapKind) {
		return
	}
	for _, member := range schema.members() {
		switch member.name {
		case "properties", "patternProperties", "$defs", "definitions":
			for _, property := range member.members() {
				warnOfKeywords(property.value)
			}
		case "items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			for _, item := range member.items() {
				warnOfKeywords(item)
			}
		default:
			if meant := suggest.Closest(member.name, checkingKeywords); meant != "" && !slices.Contains(checkingKeywords, member.name) && member.name != "additionalItems" {
				member.warn("is no keyword of JSON Schema, and checks nothing; did you mean %q?", meant)
			}
		}
	}
}
