package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/driver/reply"
	"github.com/semelhq/semel/internal/driver/webhook"
	"github.com/semelhq/semel/tool"
)

// kinds has a reader for each key that says how a tool is called. A reader gets
// its own key's value, and may ask the draft's sections for more.
var kinds = map[string]func(*draft, value) tool.Driver{
	"http": readHTTPTool,
	"mcp":  readMCPTool,
	"smtp": readSMTPTool,
	"sql":  readSQLTool,
}

// A draft is a tool whose parts common to all kinds have been read.
type draft struct {
	tool   *tool.Tool
	reader *reply.Reader
	// own is the tool's section. The others are there even if the file lacks them.
	own, idempotency, lookup *section
}

func newDraft(t *tool.Tool, s *section) *draft {
	return &draft{tool: t, own: s, idempotency: s.get("idempotency").section(), lookup: s.get("lookup").section()}
}

// done refuses the keys that no reader has asked for.
func (d *draft) done() {
	d.lookup.done()
	d.idempotency.done()
	d.own.done()
}

// readTools is given the grants to workers and guards, since an undo may be a tool that only those name.
func (c *Config) readTools(grants []value) {
	c.Webhooks = map[string]*webhook.Receiver{}
	members := c.toolsSection.members()
	var names []string
	for _, grant := range grants {
		names = append(names, grant.text(""))
	}
	for _, member := range members {
		names = append(names, member.name)
	}
	c.Tools, c.WorkerTools, c.unowned = map[string]*tool.Tool{}, map[string]*tool.Tool{}, map[string]bool{}
	for _, member := range members {
		member.checkToolName(member.name)
		if member.section().get("worker").given() {
			c.WorkerTools[member.name] = readWorkerTool(member, names)
			addReceiver(member.name, member.section().get("webhook"))
			continue
		}
		c.Tools[member.name] = readTool(member, names)
		c.unowned[member.name] = !member.section().get("owner").section().get("role").given()
	}
	c.checkLimitGroups(members)
	c.addGrantedTools(grants)
}

// checkLimitGroups wants the same limits of all tools that share them.
func (c *Config) checkLimitGroups(members []named) {
	first := map[string]*tool.Tool{}
	for _, member := range members {
		t := c.toolNamed(member.name)
		group := t.Policy.Limits.Group
		first[group] = cmp.Or(first[group], t)
		if group != "" && first[group].Policy.Limits != t.Policy.Limits {
			member.section().get("limits").fail("differ from those of %s; give each tool of the group the same concurrency and rate", first[group].Name)
		}
	}
}

func (v value) checkToolName(name string) {
	v.checkName(name)
	if name == "*" {
		v.fail(`"*" stands for every tool, so it cannot name one`)
	}
}

func readTool(v named, declared []string) *tool.Tool {
	t := tool.New(v.name, nil)
	if !applyPreset(v.value) {
		return t
	}
	s := v.section()
	s.known = append(s.known, "preset", "with", "worker")
	d := newDraft(t, s)
	defer d.done()

	d.readContract()
	d.readToolWebhook(s.get("webhook"))
	d.reader = &reply.Reader{
		Rules:     d.readRules(s.get("classify")),
		Reference: s.get("reference").expression(responseScope),
		Result:    s.get("result").expression(outcomeScope),
		Lookup:    d.readLookup(),
		Secrets:   v.secrets,
	}
	d.readPolicy(declared)

	names := slices.Sorted(maps.Keys(kinds))
	given := slices.DeleteFunc(slices.Clone(names), func(kind string) bool { return !s.get(kind).given() })
	if len(given) != 1 {
		v.fail("must say in exactly one way how it is called; give it %s, a worker, or a preset", strings.Join(names, " or "))
		// Keys that a kind would have read are not unknown.
		s.known = append(s.known, "account")
		d.idempotency.unread, d.lookup.unread = nil, nil
		return t
	}
	t.Driver = kinds[given[0]](d, s.get(given[0]))
	return t
}

// readPolicy reads what agents are shown of a tool, and what its owner decides.
func (d *draft) readPolicy(declared []string) {
	s, t := d.own, d.tool
	for _, shown := range []value{s.get("description"), s.get("input")} {
		shown.warnOfShownSecrets()
	}
	if undo := s.get("undo"); undo.is(mapKind) {
		undo.section().get("args").warnOfShownSecrets()
	}
	t.Description = s.get("description").text("")
	t.Input, t.Policy.Validate = readInput(s.get("input"), d.keyFieldName())
	readOwner(s.get("owner"), &t.Policy.Owner)
	readTwins(s.get("same_effect"), &t.Policy.Twins)
	t.Policy.Approval = readApproval(s.get("approval"))
	t.Policy.About = readAbout(s.get("about"))
	t.Policy.Undo = readUndo(s.get("undo"), declared)
	t.Policy.Limits = readLimits(s.get("limits"))
	t.Policy.Breaker = readBreaker(s.get("breaker"), t.Policy.Breaker)
	t.Policy.OrderBy = readCallKey(s.get("order_by"))
}

func (d *draft) readContract() {
	c := &d.tool.Contract
	c.Effect = classifier.Effect(d.own.get("effect").oneOf(string(classifier.Write), string(classifier.Idempotent), string(classifier.Read)))
	c.Timeout = d.own.get("timeout").duration(c.Timeout, catalog.MaxTimeout)
	if c.Timeout < catalog.MinTimeout {
		d.own.get("timeout").fail("must be at least %s", catalog.MinTimeout)
	}
	if d.idempotency.given() {
		c.Retention = d.idempotency.get("retention").
			required("say how long the provider honors a key, such as 24h: past that, a retry would be a second effect").
			duration(0, maxDuration)
	}

	retry := d.own.get("retry").section()
	defer retry.done()
	c.Retry = classifier.Retry{
		Attempts:    retry.get("attempts").integer(c.Retry.Attempts, 1, catalog.MaxAttempts),
		Initial:     retry.get("initial").duration(c.Retry.Initial, classifier.MaxRetryAfter),
		Max:         retry.get("max").duration(c.Retry.Max, classifier.MaxRetryAfter),
		AfterLookup: retry.get("after_lookup").integer(c.Retry.AfterLookup, 0, catalog.MaxAttempts),
	}
	if c.Retry.Initial > c.Retry.Max && retry.get("initial").given() {
		retry.get("initial").warn("is longer than max, so every delay is at most %s; raise max", formatDuration(c.Retry.Max))
	}
}

// toolNamed finds a tool, whether Semel calls it or code runs it. It is nil if there is none.
func (c *Config) toolNamed(name string) *tool.Tool {
	return cmp.Or(c.Tools[name], c.WorkerTools[name])
}

// toolNames lists in order the tools of both kinds.
func (c *Config) toolNames() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(c.Tools)), maps.Keys(c.WorkerTools))
	slices.Sort(names)
	return names
}
