package rules

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// maxNote is the most characters in an operator's note.
const maxNote = 2000

// An Actor is who asks: an agent, or an operator with roles.
type Actor struct {
	Name     string
	Operator bool
	Roles    []string
}

// AnyRole stands for every role. Only the local operator of `semel dev` holds it.
const AnyRole = "*"

// Holds reports whether the actor is an operator with this role.
func (a Actor) Holds(role string) bool {
	return a.Operator && role != "" && (slices.Contains(a.Roles, role) || slices.Contains(a.Roles, AnyRole))
}

// Sees reports whether the actor may read what belongs to an agent.
func (a Actor) Sees(agent string) bool { return a.Operator || a.Name == agent }

// Operates reports whether the actor may replay, discard, recover, import and pause for this owner.
func (a Actor) Operates(owner tool.Owner) bool { return a.Holds(owner.Role) || a.Holds(owner.Operate) }

// operatingRole is the role to name to an actor who does not operate for this owner.
func operatingRole(owner tool.Owner) string { return cmp.Or(owner.Operate, owner.Role) }

// CheckNote refuses a note that is missing or too long.
func CheckNote(note string) error {
	if strings.TrimSpace(note) == "" {
		return Refuse(Invalid, "a note is required; say how you know, or why")
	}
	return checkOptionalNote(note)
}

func checkOptionalNote(note string) error {
	switch {
	case !utf8.ValidString(note) || strings.ContainsRune(note, 0):
		return Refuse(Invalid, "the note has a NUL, or bytes that are not UTF-8; remove them")
	case utf8.RuneCountInString(note) > maxNote:
		return Refuse(Invalid, "a note has at most %d characters; shorten it", maxNote)
	}
	return nil
}

// intentFor finds an intent for its own agent or for its tool's owner.
func (t *tx) intentFor(actor Actor, id, verb string) (*Intent, error) {
	it := t.intent(id)
	if it == nil || !actor.Sees(it.Agent) {
		return nil, t.refuseAbsent(actor, "intent", id, verb)
	}
	if role := t.spec(it.Tool).Owner.Role; actor.Operator && !actor.Holds(role) {
		return nil, Refuse(Forbidden, "only its agent or the role %q may %s %q", role, verb, id)
	}
	return it, nil
}

func (t *tx) planFor(actor Actor, id string) (*Plan, error) {
	p := t.plan(id)
	if p == nil || !actor.Sees(p.Agent) {
		return nil, t.refuseAbsent(actor, "plan", id, "change")
	}
	return p, nil
}

// checkOwner refuses an operator who does not own each of these tools.
func (t *tx) checkOwner(actor Actor, verb string, p *Plan, tools ...string) error {
	if !actor.Operator {
		return nil
	}
	t.need(t.cfg.toolKeys(tools...)...)
	for _, name := range tools {
		if role := t.spec(name).Owner.Role; !actor.Holds(role) {
			return Refuse(Forbidden, "only its agent, or the role %q that owns %s, may %s %q", role, name, verb, p.ID)
		}
	}
	return nil
}

// refuseAbsent answers a request about an id that has no record which the actor may see.
func (t *tx) refuseAbsent(actor Actor, noun, id, verb string) error {
	t.need(familyKey(id))
	if claim := t.snap.Claims[intent.Root(id)]; claim.FinalState != "" && actor.Sees(claim.Agent) {
		return Refuse(Stale, "%q ended as %s and has been pruned, so too little is kept to %s it; send a new intent for what is still wanted",
			claim.ID, claim.FinalState, verb)
	}
	return Refuse(NotFound, "there is no %s %q", noun, id)
}
