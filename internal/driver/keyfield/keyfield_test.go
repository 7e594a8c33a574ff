package keyfield

import (
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestSetKeepsEveryOtherByte(t *testing.T) {
	for object, want := range map[string]string{
		`{}`:                                     `{"k":"key"}`,
		` { } `:                                  ` {"k":"key" } `,
		`{"k":1}`:                                `{"k":"key"}`,
		"{ \"z\" : 1.50,\n\"a\":\"\\u00e9}\"\n}": "{ \"z\" : 1.50,\n\"a\":\"\\u00e9}\",\"k\":\"key\"\n}",
		`{ "k" : "mine" , "a":{"k":2}}`:          `{ "a":{"k":2},"k":"key"}`,
		`{"a":1 , "\u006b":[","], "K":"mine"}`:   `{"a":1, "K":"mine","k":"key"}`,
		`{"a":9007199254740993,"k":null }`:       `{"a":9007199254740993,"k":"key" }`,
	} {
		must.Equal(t, object, string(Name("k").Set([]byte(object), "key")), want)
	}
}

func TestHide(t *testing.T) {
	for schema, want := range map[string]string{
		`{"required": ["z"], "properties": {"z": {"required": ["k"]}}}`:                 `{"required": ["z"], "properties": {"z": {"required": ["k"]}}}`,
		`{"properties":{"a":{"maximum":9007199254740993},"k":{}},"required":["k","a"]}`: `{"properties":{"a":{"maximum":9007199254740993}},"required":["a"]}`,
		`{"$defs":{"d":{"$ref":"#","required":["k"]}},"allOf":[{"$ref":"#/$defs/d"}]}`:  `{"$defs":{"d":{"$ref":"#"}},"allOf":[{"$ref":"#/$defs/d"}]}`,
	} {
		must.Equal(t, schema, string(Name("k").Hide([]byte(schema))), want)
	}
}
