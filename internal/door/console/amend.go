package console

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/text/plainjson"
)

// newValuePrefix and an argument's name make the name of the field that has its new value.
const newValuePrefix = "new."

// An amendable is an argument that a person may change. Its field starts empty, so that a browser's
// handling of spaces and line breaks can never change an argument that nobody touched.
type amendable struct {
	Name, Field string
	// Now is its present value as JSON, or empty if it has none.
	Now string
}

// IsString reports whether its new value is taken as it is typed. Any other is typed as JSON.
func (a amendable) IsString() bool { return strings.HasPrefix(a.Now, `"`) }

func amendables(args json.RawMessage, names []string) (all []amendable) {
	var values map[string]json.RawMessage
	_ = json.Unmarshal(args, &values) // They are an object, or absent.
	for _, name := range names {
		all = append(all, amendable{Name: name, Field: newValuePrefix + name, Now: string(compact(values[name]))})
	}
	return all
}

// changedNames lists the arguments for which the form has a new value.
func changedNames(v *visit) (names []string) {
	for _, field := range slices.Sorted(maps.Keys(v.PostForm)) {
		if name, is := strings.CutPrefix(field, newValuePrefix); is && v.field(field) != "" {
			names = append(names, name)
		}
	}
	return names
}

func hasNewValues(v *visit) bool { return len(changedNames(v)) > 0 }

// readAmendment gives the new values that the form has for an intent's arguments, as one object. The rules judge which may change.
func (c *Console) readAmendment(v *visit, id string) (json.RawMessage, error) {
	if !hasNewValues(v) {
		return nil, access.Refuse(access.Invalid, "no argument has a new value; fill in the ones that are to change")
	}
	present, err := c.service.Intent(v.Context(), v.Actor, id, service.Wait{})
	if err != nil {
		return nil, err
	}
	values := map[string]any{}
	for _, a := range amendables(present.Args, changedNames(v)) {
		typed := v.field(a.Field)
		if a.IsString() {
			values[a.Name] = typed
			continue
		}
		if _, err := intent.Decode([]byte(typed)); err != nil {
			return nil, access.Refuse(access.Invalid, "the new value of %.80s cannot be read; write a number with no separators, as 12000 or 99.5, and anything else as JSON", a.Name)
		}
		values[a.Name] = json.RawMessage(typed)
	}
	amendment, err := plainjson.Marshal(values)
	if err == nil && len(rules.ChangedArgs(present.Args, amendment)) == 0 {
		// The rules would take it for a plain approval or replay, which can pass a budget or keep the old key.
		return nil, access.Refuse(access.Invalid, "the new values are the ones that it has already; change one, or use the button that keeps the arguments")
	}
	return amendment, err
}
