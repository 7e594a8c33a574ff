package toolimport

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/semelhq/semel/internal/text/suggest"
	"github.com/semelhq/semel/internal/text/terminal"
)

const (
	// maxOperations bounds one import. Far fewer fill a configuration.
	maxOperations = 10_000
	// maxDescription is in characters.
	maxDescription = 4000
)

// A Selection says which operations to import, and where they are sent.
type Selection struct {
	// Operations are ids, tags, or a method and a path. None means all.
	Operations []string
	// BaseURL stands for the file's servers, unless it is empty.
	BaseURL string
}

type openAPIImport struct {
	*draft
	Selection
	document *openapi3.T
	schemas  *schemaSource
	// credentials are by the names of their security schemes.
	credentials map[string]*credentials
	// variables has the ${…} of each secret that a scheme needs.
	variables     map[string]string
	variableNames nameSet
	// notes are about the whole file.
	notes []string
}

type operation struct {
	*openapi3.Operation
	method, path string
	item         *openapi3.PathItem
}

func (o operation) route() string { return o.method + " " + o.path }

// FromOpenAPI declares the operations of an OpenAPI 3 document, in JSON or YAML. It reads no other file, and fetches nothing.
func FromOpenAPI(text []byte, selection Selection, options Options) (*Result, error) {
	document, err := loadOpenAPI(text)
	if err != nil {
		return nil, err
	}
	operations, err := selectOperations(document, selection.Operations)
	if err != nil {
		return nil, err
	}
	im := &openAPIImport{
		draft: newDraft(options), Selection: selection, document: document, schemas: newSchemaSource(document),
		credentials: map[string]*credentials{}, variables: map[string]string{}, variableNames: nameSet{},
	}
	for _, o := range operations {
		err := im.addOperation(o)
		if errors.Is(err, errTooManySchemas) || errors.Is(err, errNoServer) {
			return nil, err
		}
		if err != nil {
			im.skip(cmp.Or(o.OperationID, o.route()), err)
		}
	}
	info := cmp.Or(document.Info, &openapi3.Info{})
	return im.finish(append([]string{"Imported from OpenAPI: " + oneLine(info.Title+" "+info.Version)}, im.notes...))
}

func selectOperations(document *openapi3.T, wanted []string) (selected []operation, err error) {
	var known []string
	for _, o := range operationsOf(document) {
		names := append([]string{o.OperationID, o.route()}, o.Tags...)
		known = append(known, names...)
		if len(wanted) == 0 || slices.ContainsFunc(wanted, func(name string) bool { return slices.Contains(names, name) }) {
			selected = append(selected, o)
		}
	}
	for _, name := range wanted {
		if slices.Contains(known, name) {
			continue
		}
		if meant := suggest.Closest(name, known); meant != "" {
			return nil, fmt.Errorf("it has no operation %q; did you mean %q?", name, oneLine(meant))
		}
		return nil, fmt.Errorf(`it has no operation %q; give an operationId, a tag, or a method and a path such as "POST /refunds"`, name)
	}
	if len(selected) > maxOperations {
		return nil, fmt.Errorf("it has more than %d operations; name those that you need", maxOperations)
	}
	return selected, nil
}

// operationsOf sorts them by path and method.
func operationsOf(document *openapi3.T) (operations []operation) {
	items := document.Paths.Map()
	for _, path := range slices.Sorted(maps.Keys(items)) {
		if items[path] == nil {
			continue
		}
		byMethod := items[path].Operations()
		for _, method := range slices.Sorted(maps.Keys(byMethod)) {
			if byMethod[method] != nil {
				operations = append(operations, operation{byMethod[method], method, path, items[path]})
			}
		}
	}
	return operations
}

// addOperation says why it cannot declare an operation, if so.
func (im *openAPIImport) addOperation(o operation) error {
	r, err := im.readRequest(o)
	if err != nil {
		return err
	}
	input, removed, err := r.input.finish(im.draft)
	if err != nil {
		return err
	}
	notes := []string{"From " + oneLine(o.route())}
	if o.Deprecated {
		notes = append(notes, "The provider has deprecated it.")
	}
	notes = append(notes, r.notes...)
	for _, pointer := range removed {
		notes = append(notes, "Not checked, since it cannot be used: input"+oneLine(pointer))
	}
	for _, keyword := range slices.Sorted(maps.Keys(r.input.rounded)) {
		notes = append(notes, "Left out, since its number is too large to be read exactly: a schema's "+keyword)
	}
	switch o.method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, openapi3.MethodQuery:
		notes = append(notes, hint("effect: read", "a "+o.method+" should change nothing"))
	case http.MethodPut, http.MethodDelete:
		notes = append(notes, hint("effect: idempotent", "a second "+o.method+" should change nothing more"))
	}
	if r.keyHeader != "" {
		notes = append(notes, hint("idempotency: {header: "+r.keyHeader+", retention: HOW_LONG}", "it takes a key, and its manual may say for how long"))
	}
	var keys mapping
	if description := describe(o); description != "" {
		keys = append(keys, entry{key: "description", value: description})
	}
	keys = append(keys, entry{key: "input", value: input}, entry{key: "http", value: r.http()})
	name := o.OperationID
	if notInName.ReplaceAllString(name, "") == "" { // It is missing, or in another script.
		name = strings.ToLower(o.method) + " " + o.path
	}
	im.addTool(name, notes, keys)
	return nil
}

func describe(o operation) string {
	text := strings.TrimSpace(o.Summary)
	if more := strings.TrimSpace(o.Description); more != text {
		text = strings.TrimSpace(text + "\n\n" + more)
	}
	return terminal.Cut(strings.ReplaceAll(text, "\x00", ""), maxDescription) // PostgreSQL stores no NUL.
}
