package config

import (
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/driver/reply"
)

func (d *draft) readRules(v value) (rules []classifier.Rule) {
	for _, item := range v.items() {
		s := item.section()
		verdict, conclusive := s.get("verdict").required("say what a matching response means"), s.get("conclusive")
		rule := classifier.Rule{
			When:       reply.When(s.get("when").required("say which responses the rule is for").compile(responseScope.Rule)),
			Conclusive: conclusive.boolean(false),
		}
		name := verdict.oneOf("unknown", "succeeded", "pending", "transient", "semantic", "fatal")
		_ = rule.Verdict.UnmarshalText([]byte(name)) // each of those is a verdict
		if rule.Verdict == classifier.Pending && !d.lookup.given() && d.tool.Contract.Webhook == nil {
			verdict.fail("a pending intent is never sent again, so only a lookup or a webhook can finish it; add one to the tool")
		}
		switch {
		case !rule.Conclusive:
		case !d.idempotency.given():
			conclusive.fail("says that a refusal is the provider's stored answer for the key, but the tool has no key; declare idempotency, or remove it")
		case !rule.Verdict.Refusal():
			conclusive.fail("goes only with a refusal (transient, semantic or fatal); remove it")
		}
		s.done()
		rules = append(rules, rule)
	}
	return rules
}

// readLookupPace reads the keys of a lookup that are the same whoever makes it.
func (d *draft) readLookupPace() {
	s := d.lookup
	d.tool.Contract.SettlesWithin = s.get("settles_within").duration(0, maxDuration)
	d.tool.Contract.Lookup = &classifier.Lookup{
		Every:         s.get("every").duration(2*time.Second, classifier.MaxRetryAfter),
		EscalateAfter: s.get("escalate_after").duration(time.Minute, maxDuration),
		Watch:         s.get("watch").duration(0, catalog.MaxWatch),
	}
}

func (d *draft) readLookup() *reply.Lookup {
	s := d.lookup
	if !s.given() {
		return nil
	}
	d.readLookupPace()
	if d.own.get("result").given() {
		s.get("result").required("the tool has a result, and without one here a lookup would hand the agent its whole response")
	}
	if s.get("settles_within").given() && !s.get("absent").given() {
		s.get("settles_within").warn("warrants no retry unless the lookup also has absent; add it")
	}
	return &reply.Lookup{
		Failed:    s.get("failed").condition(outcomeScope),
		Pending:   s.get("pending").condition(outcomeScope),
		Found:     s.get("found").required("say which responses show that the effect happened").condition(outcomeScope),
		Absent:    s.get("absent").condition(outcomeScope),
		Count:     s.get("count").expression(outcomeScope),
		Result:    s.get("result").expression(outcomeScope),
		Reference: s.get("reference").expression(outcomeScope),
	}
}
