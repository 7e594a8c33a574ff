package toolimport

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"go.yaml.in/yaml/v3"

	"github.com/semelhq/semel/internal/text/terminal"
	"github.com/semelhq/semel/internal/text/textfile"
)

// MaxOpenAPI bounds the file. GitHub's has 13 MB.
var MaxOpenAPI = textfile.Limit{MiB: 64, Cure: "use a form of it whose $refs are not spelled out, or remove the paths that you do not need"}

// The library spells out every alias, and encodes a schema once for each level above it, so these are checked before it runs.
const (
	maxValues = 2_000_000
	maxDepth  = 200
)

// maxCause is in characters. The library names the line and the key last.
const maxCause = 800

var errTooManyValues = fmt.Errorf("with its aliases spelled out it has more than %d keys and values, or %d levels; "+
	"use $ref for what is repeated or nested, or remove the paths that you do not need", maxValues, maxDepth)

func loadOpenAPI(text []byte) (*openapi3.T, error) {
	if err := checkSize(text); err != nil {
		return nil, err
	}
	document, err := openapi3.NewLoader().LoadFromData(text) // By default the loader follows no $ref out of the document.
	if external, ok := errors.AsType[*openapi3.DisallowedExternalRefError](err); ok {
		return nil, fmt.Errorf("it refers to %q, and no other document is ever loaded; bundle them into one file first", oneLine(external.Ref))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("it cannot be read as OpenAPI 3 (%s); correct the file, or convert it if it is of an older version", terminal.Line(terminal.Cut(err.Error(), maxCause)))
	case document.Extensions["swagger"] != nil:
		return nil, errors.New("it is Swagger 2; convert it to OpenAPI 3 first")
	case !strings.HasPrefix(document.OpenAPI, "3."):
		return nil, errors.New(`it has no line such as "openapi: 3.1.0"; check that it is the file you meant`)
	}
	return document, nil
}

// checkSize reads JSON apart, because YAML refuses some of it, such as the pair of escapes that spells an emoji.
func checkSize(text []byte) error {
	if json.Valid(text) {
		return checkJSONSize(text)
	}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return fmt.Errorf("it is neither JSON nor YAML (%s); correct the file", oneLine(err.Error()))
	}
	values := 0
	var fits func(node *yaml.Node, depth int) bool
	fits = func(node *yaml.Node, depth int) bool {
		values++
		if node.Alias != nil {
			node = node.Alias
		}
		return values <= maxValues && depth <= maxDepth && !slices.ContainsFunc(node.Content, func(inner *yaml.Node) bool { return !fits(inner, depth+1) })
	}
	if !fits(&root, 0) {
		return errTooManyValues
	}
	return nil
}

func checkJSONSize(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for values, depth := 0, 0; values <= maxValues && depth <= maxDepth; {
		token, _ := decoder.Token() // The text is valid, and the loop ends with its last token.
		switch token {
		case json.Delim('{'), json.Delim('['):
			values++
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		default:
			values++
		}
		if depth == 0 {
			return nil
		}
	}
	return errTooManyValues
}
