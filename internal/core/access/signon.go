package access

import (
	"slices"
	"time"
)

// SignOnPrefix begins the name of whoever signs on and is tied to no operator. No operator's name may begin with it.
const SignOnPrefix = "sso:"

// A SignOn says which OpenID provider vouches for people, and what its groups may do.
type SignOn struct {
	Issuer, ClientID, ClientSecret string
	Scopes                         []string
	// NameClaim and GroupsClaim are the claims that hold a person's name and groups.
	NameClaim, GroupsClaim string
	// Lasts is the length of a sign-in.
	Lasts  time.Duration
	Groups map[string]Grant
	// Operators has, by the provider's subject, the name of the operator who is that person.
	Operators map[string]string
}

// A Grant is what the members of a group may do.
type Grant struct {
	Roles []string
	// Tools are those for which the roles hold. Nil is all of them.
	Tools []string
}

// Member is the actor who is in these groups. It reports false if none of them has a grant.
//
// A role holds only for the tools of the group that gave it. Otherwise whoever may
// read every tool through one group would take another group's role to all of them.
func (s *SignOn) Member(name string, groups []string) (actor Actor, admitted bool) {
	actor = Actor{Name: name, Operator: true, Tools: []string{}, RolesOn: map[string][]string{}}
	unlimited := false
	for _, group := range groups {
		grant, mapped := s.Groups[group]
		if !mapped {
			continue
		}
		admitted = true
		if grant.Tools == nil {
			unlimited = true
			actor.Roles = append(actor.Roles, grant.Roles...)
		}
		for _, tool := range grant.Tools {
			actor.Tools = append(actor.Tools, tool)
			actor.RolesOn[tool] = append(actor.RolesOn[tool], grant.Roles...)
		}
	}
	slices.Sort(actor.Tools)
	actor.Tools = slices.Compact(actor.Tools)
	if unlimited {
		actor.Tools = nil
	}
	return actor, admitted
}
