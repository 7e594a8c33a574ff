package argschema

import (
	"errors"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	schemakind "github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// A tag is a member whose text tells the branches of a choice apart, as "op" does in a filter. The validator
// would go through all that a wrong branch holds, and so through a nested value once for each path to it.
type tag struct {
	name  string
	texts []any
}

// A tagError is the fault of an object that belongs to another branch.
type tagError struct {
	name string
	kind jsonschema.ErrorKind
}

func (e *tagError) Error() string { return e.kind.LocalizedString(english) }

// tagsOfBranches finds the tags of each schema that is a branch of anyOf or oneOf, itself or by a $ref.
func tagsOfBranches(schemas []*jsonschema.Schema) map[*jsonschema.Schema][]tag {
	tags := map[*jsonschema.Schema][]tag{}
	for _, schema := range schemas {
		for _, branch := range slices.Concat(schema.AnyOf, schema.OneOf) {
			if branch.Ref != nil {
				tags[branch] = tagsOf(branch.Ref)
			} else {
				tags[branch] = tagsOf(branch)
			}
		}
	}
	return tags
}

func tagsOf(schema *jsonschema.Schema) (tags []tag) {
	if schema.Ref != nil { // Older drafts ignore what stands beside it.
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		switch member := schema.Properties[name]; {
		case member.Const != nil:
			tags = append(tags, tag{name, []any{*member.Const}})
		case member.Enum != nil:
			tags = append(tags, tag{name, member.Enum.Values})
		}
	}
	return tags
}

// checkTags refuses only what the branch's own keywords would.
func checkTags(tags []tag, value any) error {
	object, _ := value.(map[string]any)
	for _, t := range tags {
		text, isText := object[t.name].(string)
		switch {
		case !isText || slices.Contains(t.texts, any(text)):
		case len(t.texts) == 1:
			return &tagError{t.name, &schemakind.Const{Got: text, Want: t.texts[0]}}
		default:
			return &tagError{t.name, &schemakind.Enum{Got: text, Want: t.texts}}
		}
	}
	return nil
}

// explainTag makes the fault of a tag read as that of its member.
func explainTag(fault *jsonschema.ValidationError) {
	format, isFormat := fault.ErrorKind.(*schemakind.Format)
	if !isFormat {
		return
	}
	if wrong, ok := errors.AsType[*tagError](format.Err); ok {
		fault.InstanceLocation = append(slices.Clip(fault.InstanceLocation), wrong.name)
		fault.ErrorKind = wrong.kind
	}
}
