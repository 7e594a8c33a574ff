package argschema_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/driver/argschema"
)

func validate(t *testing.T, s *argschema.Schema, args string) error {
	t.Helper()
	return s.Validate(must.Get(jsonschema.UnmarshalJSON(strings.NewReader(args)))(t).(map[string]any))
}

// A sample is the schema of an argument v, with a value that it admits and one that it refuses.
type sample struct{ schema, good, bad string }

func (c sample) check(t *testing.T, s *argschema.Schema) {
	t.Helper()
	if err := validate(t, s, `{"v": `+c.good+`}`); err != nil {
		t.Errorf("%s refuses %.80s: %v", c.schema, c.good, err)
	}
	if validate(t, s, `{"v": `+c.bad+`}`) == nil {
		t.Errorf("%s admits %.80s", c.schema, c.bad)
	}
}

func TestSchemasAsGeneratorsWriteThem(t *testing.T) {
	t.Parallel()
	for _, c := range []sample{
		{`{"pattern": "^(?![.]?$)[0-9]*[.]?[0-9]*$"}`, `"19.99"`, `"."`},
		{`{"pattern": "^[\\u0041-\\u005a]+$"}`, `"AZ"`, `"az"`},
		{`{"pattern": "^(?<q>['\"]).*\\k<q>$"}`, `"'a'"`, `"'a\""`},
		{`{"pattern": "^(?=.)\\p{Letter}.$"}`, `"é😀"`, `"1a"`},
		{`{"pattern": "^(?!-)[a-z]\\_\\-\\d$"}`, `"a_-1"`, `"a_-١"`},
		{`{"pattern": "^(?=a)a$"}`, `"a"`, `"a\n"`},
		{`{"pattern": "^a\\sb$"}`, `"a\u00a0b"`, `"a_b"`},
		{`{"pattern": "^.+$"}`, `"a b"`, `"a\rb"`},
		{`{"pattern": "^[^][a]$"}`, `"\na"`, `"b"`},
		{`{"pattern": "(?i)\\A[[:alpha:]]\\pL\\z"}`, `"Aé"`, `"A1"`},
		{`{"pattern": "^(a+)+$|!$"}`, `"` + strings.Repeat("a", 200) + `!"`, `"b"`},
		{`{"patternProperties": {"^(?!x)": {"type": "integer"}}}`, `{"x": "s"}`, `{"y": "s"}`},

		{`{"type": "string", "nullable": true}`, `null`, `1`},
		{`{"type": "string", "nullable": false}`, `"a"`, `null`},
		{`{"type": "string", "enum": ["a", {}], "nullable": true}`, `null`, `"b"`},
		{`{"oneOf": [{"minimum": 1}, {"maximum": -1}], "nullable": true}`, `null`, `0`},
		{`{"$ref": "#/components/text", "nullable": true}`, `null`, `1`},
		{`{"items": {"$ref": "#/components/positive"}}`, `[1, null]`, `[0]`},
		{`{"properties": {"a": {"anyOf": [{"type": "string"}], "nullable": true}, "b": {"$ref": "#/properties/v/properties/a/anyOf/0", "nullable": true}}}`, `{"b": null}`, `{"b": 1}`},
		{`{"properties": {"nullable": true}, "const": {"nullable": true}}`, `{"nullable": true}`, `{}`},

		{`{"minimum": 0, "exclusiveMinimum": true}`, `0.1`, `0`},
		{`{"minimum": 0, "exclusiveMinimum": false}`, `0`, `-1`},
		{`{"maximum": 9007199254740993, "exclusiveMaximum": true}`, `9007199254740992`, `9007199254740993`},
	} {
		for _, draft := range []string{"", `"$schema": "http://json-schema.org/draft-07/schema#",`} {
			s, err := argschema.Compile(json.RawMessage(`{` + draft + `"properties": {"v": ` + c.schema + `},
				"components": {"text": {"type": "string"}, "positive": {"type": "number", "minimum": 0, "exclusiveMinimum": true, "nullable": true}}}`))
			must.Succeed(t, c.schema, err)
			c.check(t, s)
			c.check(t, must.Get(argschema.Compile(s.JSON))(t))
		}
	}
}

func TestWhatAgentsAreShown(t *testing.T) {
	t.Parallel()
	const draft4 = `{"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 1, "exclusiveMinimum": true}`
	for given, want := range map[string]string{
		draft4: draft4,
		`{"type": "object", "nullable": true, "properties": {"v": {"type": "number", "nullable": true, "minimum": 1.0, "exclusiveMinimum": true}}}`: `{"properties":{"v":{"exclusiveMinimum":1.0,"type":["number","null"]}},"type":"object"}`,
	} {
		must.Equal(t, "the schema", string(must.Get(argschema.Compile(json.RawMessage(given)))(t).JSON), want)
	}
}

func TestOneCheckHasOneTimeLimit(t *testing.T) {
	t.Parallel()
	s := must.Get(argschema.Compile(json.RawMessage(`{"properties": {"v": {"items": {"not": {"pattern": "^(?=a)(a|aa)+\\1$"}}}}}`)))(t)
	slow := strings.Repeat(strconv.Quote(strings.Repeat("a", 200)+"!")+",", 1000)
	began := time.Now()
	err := validate(t, s, `{"v": [`+slow+`"b"]}`)
	if err == nil || time.Since(began) > 30*time.Second { // A limit on each match would come to 250 s.
		t.Fatalf("after %s: %v", time.Since(began), err)
	}
	must.Contain(t, err.Error(), "takes too long")
	must.NoError(t, validate(t, s, `{"v": ["b"]}`))
}

func TestTheEdgeOfTheSteps(t *testing.T) {
	t.Parallel()
	// These 102 values and one letter give 60,201 steps. The visits and the looks inside take 203, and each branch takes one for each item.
	for branches, fits := range map[int]bool{599: true, 600: false} {
		s := must.Get(argschema.Compile(json.RawMessage(`{"properties": {"v": {"items": {"anyOf": [true` + strings.Repeat(",true", branches-1) + `]}}}}`)))(t)
		if err := validate(t, s, `{"v": [null`+strings.Repeat(",null", 99)+`]}`); (err == nil) != fits {
			t.Errorf("%d branches: %v", branches, err)
		}
	}
}

func TestAChoiceByATagIsCheckedOnceAtEachLevel(t *testing.T) {
	t.Parallel()
	const kind = `{"properties": {"op": {"const": %q}, "of": {"items": {"$ref": "#/properties/v"}}}, "type": "object"}`
	s := must.Get(argschema.Compile(fmt.Appendf(nil, `{"properties": {"v": {"oneOf": [`+kind+`, {"$ref": "#/$defs/or"}, `+kind+`, {"type": "string"}]}},
		"$defs": {"or": `+kind+`}}`, "and", "not", "or")))(t)
	nested := func(leaf string) string {
		return `{"v": ` + strings.Repeat(`{"op": "not", "of": [`, 30) + leaf + strings.Repeat(`]}`, 30) + `}`
	}
	must.NoError(t, validate(t, s, nested(`"paid"`)))
	must.Contain(t, fmt.Sprint(validate(t, s, nested(`1`))), "args.v")
	must.Contain(t, fmt.Sprint(validate(t, s, `{"v": {"op": "xor"}}`)), "args.v.op: value must be 'and'")
}

// Each of these would take many seconds, and some for ever.
func TestNoCheckOutlastsItsSteps(t *testing.T) {
	t.Parallel()
	const branch = `{"items": {"$ref": "#/properties/v"}}`
	var doubling, numbers []string
	for i := range 60 {
		doubling = append(doubling, fmt.Sprintf(`"a/%d": {"allOf": [{"$ref": "#/properties/v/$defs/a~1%[2]d"}, {"$ref": "#/properties/v/$defs/a~1%[2]d"}]}`, i, i+1))
	}
	for i := range 5000 {
		numbers = append(numbers, strconv.Itoa(i+1))
	}
	for name, c := range map[string]struct{ schema, value string }{
		"a recursive choice": {`{"oneOf": [` + branch + `,` + branch + `]}`, strings.Repeat("[", 60) + strings.Repeat("]", 60)},
		"a fan-out in a not": {`{"not": {"$ref": "#/properties/v/$defs/a~10"}, "$defs": {` + strings.Join(doubling, ",") + `, "a/60": {}}}`, `1`},
		"a linear pattern":   {`{"not": {"pattern": "` + strings.Repeat("[a-z]{1,1000}", 10) + `@"}}`, `"` + strings.Repeat("a", 500_000) + `@"`},
		"a long enum":        {`{"items": {"enum": [` + strings.Join(numbers, ",") + `]}}`, `[` + strings.Repeat("0,", 1000) + `0]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := must.Get(argschema.Compile(json.RawMessage(`{"properties": {"v": ` + c.schema + `}}`)))(t)
			must.Contain(t, fmt.Sprint(validate(t, s, `{"v": `+c.value+`}`)), "take too many steps")
			must.NoError(t, validate(t, s, `{}`))
		})
	}
}

func TestAnUnusableKeywordSwitchesOffNoOther(t *testing.T) {
	t.Parallel()
	for _, c := range []sample{
		{`{"pattern": "(", "maxLength": 1}`, `"a"`, `"ab"`},
		{`{"type": "int", "minimum": 1}`, `1`, `0`},
		{`{"type": "object", "required": null}`, `{}`, `1`},
		{`{"type": "string", "required": true, "minLength": "1", "description": 7}`, `""`, `1`},
		{`{"type": "number", "maximum": 1e999999}`, `1`, `"a"`},
		{`{"properties": {"a": "string", "b": {"type": "string"}}, "additionalProperties": false}`, `{"a": 1}`, `{"b": 1}`},
		{`{"patternProperties": {"(": {}, "^b": {"type": "string"}}, "additionalProperties": false}`, `{"a": 1}`, `{"b": 1}`},
		{`{"properties": {"a": {"$ref": "other.json"}, "b": {"$ref": "#/missing"}, "c": {"$ref": "#text"}, "d": {"$anchor": "text", "type": "string"}}}`, `{"a": 1, "b": 1}`, `{"c": 1}`},
		{`{"properties": {"a": {"$id": "T", "type": "string"}, "b": {"$id": "T", "type": "string"}}}`, `{"a": ""}`, `{"b": 1}`},
		{`{"type": "string", "not": {"pattern": "("}}`, `"a"`, `1`},
		{`{"type": "string", "if": {"pattern": "("}, "then": false}`, `"a"`, `1`},
		{`{"$defs": {"a": {"type": "string", "pattern": "("}}, "oneOf": [{"$ref": "#/properties/v/$defs/a"}, {"const": "b"}]}`, `"b"`, `1`},
		{`{"allOf": [{"$ref": "#/missing"}], "unevaluatedProperties": false, "required": ["a"]}`, `{"a": 1}`, `{}`},
	} {
		for _, draft := range []string{"", `"$schema": "urn:example:dialect",`} {
			raw := json.RawMessage(`{` + draft + `"required": ["v"], "properties": {"v": ` + c.schema + `}}`)
			if _, err := argschema.Compile(raw); err == nil {
				t.Errorf("%s is no error for its own author", c.schema)
			}
			s, err := argschema.CompileForeign(raw)
			must.Succeed(t, c.schema, err)
			c.check(t, s)
			if validate(t, s, `{}`) == nil {
				t.Errorf("beside %s, required is not checked", c.schema)
			}
		}
	}
}
