package rules

import (
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
)

// intentFor finds an intent for its own agent or for its tool's owner.
func (t *tx) intentFor(actor access.Actor, id, verb string) (*Intent, error) {
	it := t.intent(id)
	if it == nil || !actor.Sees(it.Agent) {
		return nil, t.refuseAbsent(actor, "intent", id, verb)
	}
	if role := t.spec(it.Tool).Owner.Role; actor.Operator && !actor.Holds(role) {
		return nil, access.Refuse(access.Forbidden, "only its agent or the role %q may %s %q", role, verb, id)
	}
	return it, nil
}

func (t *tx) planFor(actor access.Actor, id string) (*Plan, error) {
	p := t.plan(id)
	if p == nil || !actor.Sees(p.Agent) {
		return nil, t.refuseAbsent(actor, "plan", id, "change")
	}
	return p, nil
}

// checkOwner refuses an operator who does not own each of these tools.
func (t *tx) checkOwner(actor access.Actor, verb string, p *Plan, tools ...string) error {
	if !actor.Operator {
		return nil
	}
	t.need(toolKeys(t.cfg, tools...)...)
	for _, name := range tools {
		if role := t.spec(name).Owner.Role; !actor.Holds(role) {
			return access.Refuse(access.Forbidden, "only its agent, or the role %q that owns %s, may %s %q", role, name, verb, p.ID)
		}
	}
	return nil
}

// refuseAbsent answers a request about an id that has no record which the actor may see.
func (t *tx) refuseAbsent(actor access.Actor, noun, id, verb string) error {
	t.need(familyKey(id))
	if claim := t.snap.Claims[intent.Root(id)]; claim.FinalState != "" && actor.Sees(claim.Agent) {
		return access.Refuse(access.Stale, "%q ended as %s and has been pruned, so too little is kept to %s it; send a new intent for what is still wanted",
			claim.ID, claim.FinalState, verb)
	}
	return access.Refuse(access.NotFound, "there is no %s %q", noun, id)
}
