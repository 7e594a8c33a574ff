package rules

import (
	"encoding/json"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/tool"
)

const (
	// Abandoned is how long a tool may go unoffered before its intents go to a person.
	Abandoned = time.Hour
	// Forgotten is how long before a new intent for it fails as an unknown tool.
	Forgotten = 7 * 24 * time.Hour
)

// Offer registers this executor's tools, so that others record intents for them.
type Offer struct{}

// Keys implements [Command].
func (Offer) Keys(cfg *catalog.Catalog) (keys []Key) {
	for _, name := range cfg.ToolNames() {
		keys = append(keys, Key{FlowKey, name})
	}
	return keys
}

func (Offer) step(t *tx) (any, error) {
	for _, name := range t.cfg.ToolNames() {
		r := t.spec(name).Registration
		r.Description, r.Input = Describe(t.cfg.Tool(name))
		t.out.Tools = append(t.out.Tools, &r)
		if r.Breaker.After == 0 {
			t.closeBreaker(name) // it has been turned off
		}
	}
	return nil, nil
}

// Register is what executors that lack a tool are told of it.
func Register(t *tool.Tool, at time.Time) Registration {
	return Registration{t.Name, at, t.Description, t.Input, t.Contract, t.Policy.Owner, t.Policy.Limits, t.Policy.Breaker}
}

// A describer is a driver that learns from its provider what its tool is. Describe does no I/O.
type describer interface {
	Describe() (description string, input json.RawMessage)
}

// Describe gives a tool's description and input schema as they are now.
func Describe(t *tool.Tool) (description string, input json.RawMessage) {
	if driver, ok := t.Driver.(describer); ok {
		return driver.Describe()
	}
	return t.Description, t.Input
}

// A spec is what a step knows of a tool.
type spec struct {
	Registration
	// here is the tool itself, if this executor has it.
	here *tool.Tool
}

func (t *tx) spec(name string) spec {
	if here := t.cfg.Tool(name); here != nil {
		return spec{Register(here, t.now), here}
	}
	t.need(Key{ToolKey, name})
	if registered := t.snap.Tools[name]; registered != nil {
		return spec{Registration: *registered}
	}
	defaults := tool.New(name, nil)
	return spec{Registration: Registration{Name: name, Contract: defaults.Contract, Owner: defaults.Policy.Owner}}
}

func (t *tx) unofferedFor(s spec, d time.Duration) bool { return !s.OfferedAt.Add(d).After(t.now) }

// toolKeys is what spec needs for these tools.
func toolKeys(c *catalog.Catalog, names ...string) []Key {
	var keys []Key
	for _, name := range names {
		if c.Tool(name) == nil {
			keys = append(keys, Key{ToolKey, name})
		}
	}
	return keys
}

func toCall(c *catalog.Catalog, it *Intent) intent.Call {
	return intent.Call{
		ID: it.ID, Agent: it.Agent, Run: it.Run, Args: it.Args, Reference: it.Reference,
		Key: dedupe.Key(c.Namespace(), it.ID, it.Fingerprint, it.Key), Attempt: len(it.Attempts),
	}
}

// prepare builds the request that an intent's next attempt would send.
func (t *tx) prepare(it *Intent, here *tool.Tool) (tool.Request, error) {
	if t.preparedFor == it.ID {
		return t.prepared, nil
	}
	call := toCall(t.cfg, it)
	call.Attempt++
	request, err := here.Driver.Prepare(call)
	if err != nil {
		return nil, err
	}
	t.prepared, t.preparedFor = request, it.ID
	return request, nil
}
