package config

import (
	"slices"
	"strings"

	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/keyfield"
	"github.com/semelhq/semel/internal/driver/worker"
)

// keyFieldName is idempotency.field, which only the kinds of tool that can send it may read.
func (d *draft) keyFieldName() keyfield.Name {
	// A worker's tool must not ask for those keys, or it would take them and do nothing with them.
	if _, byWorker := d.tool.Driver.(worker.Driver); byWorker || !d.own.get("http").given() && !d.own.get("mcp").given() {
		return ""
	}
	return keyfield.Name(d.idempotency.get("field").text(""))
}

// readKeyField checks that idempotency.field has a place in a template, which is nil if the arguments are sent as they are.
func (d *draft) readKeyField(template expr.Value) keyfield.Name {
	field, name := d.idempotency.get("field"), d.keyFieldName()
	object, isObject := template.(expr.Object)
	text, _ := template.(expr.Template)
	isOneHole := len(text) == 1 && text[0].Hole != nil
	switch {
	case !field.given():
	case strings.TrimSpace(string(name)) == "" || strings.ContainsAny(string(name), ".[]{}"):
		field.fail("must name a top-level field, such as request_id; for a deeper one, remove this and place {{ key }} in the template")
	case template != nil && !isObject && !isOneHole:
		field.fail("would never reach the provider, because the body is not an object; make it a mapping, or remove this and place {{ key }} in the request")
	case slices.ContainsFunc(object, func(m expr.Member) bool { return m.Name == string(name) }):
		field.fail("the template sets %s too; remove it there, and Semel sets it", field.written())
	}
	return name
}
