package rules

import (
	"slices"
	"strings"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

// A spec is what a step knows of a tool.
type spec struct {
	record.Registration
	// localTool is the tool itself, or nil if only other executors have it.
	localTool *tool.Tool
}

// spec describes a tool. One that no executor has ever offered gets the defaults.
func (t *tx) spec(name string) spec {
	if local := t.catalog.Tool(name); local != nil {
		s := spec{record.Register(local, t.now), local}
		s.ByWorker = t.catalog.WorkerTool(name) != nil
		return s
	}
	t.need(record.ToolKey.Of(name))
	if registered := t.snap.Tools.Get(name); registered != nil {
		return spec{Registration: *registered}
	}
	if named := t.catalog.WorkerTool(name); named != nil { // No worker has declared it yet.
		s := spec{Registration: record.Register(named, t.now)}
		s.ByWorker = true
		return s
	}
	defaults := tool.New(name, nil)
	return spec{Registration: record.Registration{Name: name, Contract: defaults.Contract, Owner: defaults.Policy.Owner}}
}

// toolKeys is what spec reads for these tools.
func toolKeys(cat *catalog.Catalog, names ...string) (keys []record.Key) {
	for _, name := range names {
		if cat.Tool(name) == nil {
			keys = append(keys, record.ToolKey.Of(name))
		}
	}
	return keys
}

// checkUsable says why an agent cannot call a tool at all. An undo needs no
// permission, because the tool that declares it has given that.
func (t *tx) checkUsable(agent, name string, isUndo bool) *intent.Failure {
	// An agent that is not listed must not learn which tools exist.
	mayKnow := isUndo || t.catalog.KnowsAgent(agent)
	switch {
	case mayKnow && t.isForgotten(t.spec(name)):
		return failure(intent.CodeUnknownTool, "there is no tool %q%s", name, t.suggestTools(agent))
	case !isUndo && !t.catalog.Permits(agent, name):
		return notPermitted(agent, name)
	}
	return nil
}

// isAbandoned reports whether a tool has gone unoffered for so long that its intents go to a person.
func (t *tx) isAbandoned(s spec) bool { return !s.ByWorker && t.isLongUnoffered(s) }

func (t *tx) isLongUnoffered(s spec) bool {
	return !s.OfferedAt.Add(record.AbandonedAfter).After(t.now)
}

// keepAwaitingWorker renews the registration of a tool whose intents wait for a worker, so that the search for abandoned intents passes it by.
func (t *tx) keepAwaitingWorker(s spec) {
	if s.ByWorker && t.isLongUnoffered(s) {
		s.DeclaredAt = record.Earliest(s.DeclaredAt, s.OfferedAt)
		s.OfferedAt = t.now
		t.out.Tools.Put(&s.Registration)
	}
}

// isForgotten reports whether a tool was never offered, or so long ago that it counts as unknown.
func (t *tx) isForgotten(s spec) bool {
	return t.catalog.WorkerTool(s.Name) == nil && !s.OfferedAt.Add(record.ForgottenAfter).After(t.now)
}

func notPermitted(agent, name string) *intent.Failure {
	return failure(intent.CodeNotPermitted, "the agent %q may not use the tool %q; an operator can allow it under `agents` in the configuration", agent, name)
}

func (t *tx) suggestTools(agent string) string {
	names := slices.Concat(t.catalog.ToolNames(), t.catalog.WorkerToolNames())
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !t.catalog.Permits(agent, name) })
	if len(names) == 0 {
		return ""
	}
	return "; use one of " + view.Clip(strings.Join(names, ", "), 1000)
}

// callOf is an intent as its tool's functions see it.
func callOf(cat *catalog.Catalog, it *record.Intent) intent.Call {
	return intent.Call{
		ID: it.ID, Agent: it.Agent, Run: it.Run, Args: it.Args, Reference: it.Reference,
		Key: dedupe.Key(cat.Namespace(), it.ID, it.Fingerprint, it.Key), Attempt: len(it.Attempts),
	}
}

// prepare builds the request that an intent's next attempt would send.
func (t *tx) prepare(it *record.Intent, local *tool.Tool) (tool.Request, error) {
	if t.preparedFor == it.ID {
		return t.prepared, nil
	}
	call := callOf(t.catalog, it)
	call.Attempt++
	request, err := evaluateCall(t, "prepare", local, local.Driver.Prepare, call)
	if err != nil {
		return nil, err
	}
	t.prepared, t.preparedFor = request, it.ID
	return request, nil
}

// digest is that of the request as it would be sent now, or zero if it cannot be built.
func (t *tx) digest(it *record.Intent, local *tool.Tool) classifier.Digest {
	if it.Erased != nil { // It is only ever looked up by its receipt, whose key it has kept.
		return it.LastAttempt().Digest
	}
	request, err := t.prepare(it, local)
	if err != nil {
		return classifier.Digest{}
	}
	return request.Digest()
}
