package toolimport

import (
	"cmp"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

func (r *request) placeBody(o operation) error {
	if o.method == http.MethodGet || o.method == http.MethodHead {
		return nil
	}
	if o.RequestBody == nil || o.RequestBody.Value == nil || len(o.RequestBody.Value.Content) == 0 {
		r.encoding = "none"
		return nil
	}
	body := o.RequestBody.Value
	mediaType, content, err := chooseMediaType(body.Content)
	if err != nil {
		return err
	}
	switch mediaType {
	case jsonType:
	case formType:
		r.encoding = "form"
		r.notes = append(r.notes, "A form's lists and objects are sent as a[0]=b and a[b]=c.")
	default:
		r.headers = append(r.headers, entry{key: "Content-Type", value: mediaType})
	}
	schema, err := r.input.copySchema(content.Schema)
	if err != nil {
		return err
	}
	if r.canSpread(schema, body.Required) {
		r.spread(schema)
		return nil
	}
	if body.Description != "" {
		schema["description"] = body.Description
	}
	r.body = "{{ " + field("args", r.input.add("body", schema, body.Required), !body.Required) + " }}"
	return nil
}

// chooseMediaType prefers JSON to a form, and that to a type such as application/merge-patch+json.
func chooseMediaType(content openapi3.Content) (string, *openapi3.MediaType, error) {
	offered := map[string]*openapi3.MediaType{}
	choices := []string{jsonType, formType}
	names := slices.Sorted(maps.Keys(content))
	for _, name := range names {
		mediaType, _, err := mime.ParseMediaType(name)
		switch {
		case err != nil || strings.ContainsAny(mediaType, "{}"):
			continue
		case mediaType == "*/*", mediaType == "application/*", mediaType == "application/*+json":
			mediaType = jsonType
		case strings.HasSuffix(mediaType, "+json"):
			choices = append(choices, mediaType)
		}
		offered[mediaType] = cmp.Or(content[name], &openapi3.MediaType{})
	}
	for _, mediaType := range choices {
		if offered[mediaType] != nil {
			return mediaType, offered[mediaType], nil
		}
	}
	return "", nil, fmt.Errorf("its body is %s, and a tool sends only JSON or a form", strings.Join(names, " or "))
}

// spreadableKeywords say nothing that is lost when an object's members become arguments of their own.
var spreadableKeywords = []string{"type", "properties", "required", "additionalProperties", "description", "title", "nullable", "deprecated"}

// canSpread is true of a body that is a plain object, whose members have names that are free.
func (r *request) canSpread(schema map[string]any, bodyRequired bool) bool {
	members, _ := schema["properties"].(map[string]any)
	required, _ := schema["required"].([]any)
	if others, given := schema["additionalProperties"]; len(members) == 0 || given && others != false || !bodyRequired && len(required) > 0 {
		return false
	}
	for keyword := range schema {
		if !slices.Contains(spreadableKeywords, keyword) {
			return false
		}
	}
	for name := range members {
		if !argumentName.MatchString(name) || r.input.names[name] {
			return false
		}
	}
	return !slices.ContainsFunc(required, func(name any) bool { return members[fmt.Sprint(name)] == nil })
}

func (r *request) spread(schema map[string]any) {
	members, _ := schema["properties"].(map[string]any)
	required, _ := schema["required"].([]any)
	var body mapping
	for _, name := range slices.Sorted(maps.Keys(members)) {
		isRequired := slices.Contains(required, any(name))
		r.input.set(name, members[name], isRequired)
		body = append(body, entry{key: name, value: "{{ " + field("args", name, !isRequired) + " }}"})
	}
	r.body = body
}
