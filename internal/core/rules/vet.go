package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/tool"
)

func failure(code intent.Code, format string, args ...any) *intent.Failure {
	return &intent.Failure{Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalidArgs(err error) *intent.Failure {
	return failure(intent.CodeInvalidArgs, "the arguments cannot be used: %s", clip(err.Error(), 2000))
}

// unusable says why an agent cannot call a tool at all. An undo has its
// permission from the tool that declares it.
func (t *tx) unusable(agent, name string, undo bool) *intent.Failure {
	stranger := !t.cfg.KnowsAgent(agent) && !undo
	switch {
	case !stranger && t.unofferedFor(t.spec(name), Forgotten):
		return failure(intent.CodeUnknownTool, "there is no tool %q%s", name, alternatives(t.cfg, agent))
	case !undo && !t.cfg.Permits(agent, name):
		return notPermitted(agent, name)
	}
	return nil
}

func notPermitted(agent, name string) *intent.Failure {
	return failure(intent.CodeNotPermitted, "the agent %q may not use the tool %q; an operator can allow it under `agents` in the configuration", agent, name)
}

func alternatives(c *catalog.Catalog, agent string) string {
	names := slices.DeleteFunc(c.ToolNames(), func(name string) bool { return !c.Permits(agent, name) })
	if len(names) == 0 {
		return ""
	}
	return "; use one of " + clip(strings.Join(names, ", "), 1000)
}

// vet makes the checks that need the tool, once, and reports whether the intent goes on.
func (t *tx) vet(it *Intent, here *tool.Tool) bool {
	t.need(vetKeys(t.cfg, it)...)
	if !it.Imported() && t.looping(it) {
		return false
	}
	if err := t.checkArgs(it, here); err != nil {
		t.fail(it, invalidArgs(err))
		return false
	}
	it.Unvetted = false
	return !hasTwins(it, here) || it.Imported() || t.meetTwins(it, here)
}

func (t *tx) checkArgs(it *Intent, here *tool.Tool) error {
	if validate := here.Policy.Validate; validate != nil {
		if err := validate(it.Args); err != nil {
			return err
		}
	}
	if _, err := t.prepare(it, here); err != nil {
		return err
	}
	v := vettingOf(t.cfg, it)
	if it.Line = v.line; v.lineErr != nil {
		return v.lineErr
	}
	return t.takeMarks(it, here)
}

// clip cuts a text to at most this many bytes, and leaves it valid UTF-8.
func clip(text string, most int) string {
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return strings.ToValidUTF8(text, "\ufffd")
}
