package config

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/semelhq/semel/internal/core/access"
)

// longestSignOn bounds how long somebody whom the provider has removed stays signed in.
const longestSignOn = 12 * time.Hour

func readSignOn(v value) *access.SignOn {
	if !v.given() {
		return nil
	}
	s := v.section()
	defer s.done()
	signOn := &access.SignOn{
		Issuer:       readIssuer(s.get("issuer").required("give the provider's issuer, the URL below which it serves /.well-known/openid-configuration")),
		ClientID:     s.get("client_id").required("register Semel at the provider as a web application, and give its id").name(""),
		ClientSecret: s.get("client_secret").required("give the secret that the provider made for this client").credential(),
		Scopes:       readScopes(s.get("scopes")),
		NameClaim:    s.get("name_claim").name("email"),
		GroupsClaim:  s.get("groups_claim").name("groups"),
		Lasts:        s.get("session").duration(longestSignOn, longestSignOn),
		Groups:       readGroups(s.get("groups")),
		Operators:    map[string]string{},
	}
	if signOn.Lasts < time.Second {
		s.get("session").fail("must be at least 1s; give a time such as 1h")
	}
	if v.config.PublicURL == "" {
		v.fail("needs `public_url`, since the provider sends people back to it; set it to the address that they use")
	}
	return signOn
}

func readIssuer(v value) string {
	issuer := v.text("")
	parsed := v.webURL(issuer)
	if parsed == nil {
		return issuer
	}
	address, _ := netip.ParseAddr(parsed.Hostname()) // A name gives the zero address, which is not loopback.
	switch {
	case parsed.User != nil || strings.ContainsAny(issuer, "?#"):
		v.fail("cannot have a password, a query or a fragment; give it exactly as the provider states it")
	case parsed.Scheme != "https" && parsed.Hostname() != "localhost" && !address.IsLoopback():
		v.fail("must begin with https:// unless it is on this machine, or whoever is on the network could sign in as anybody")
	}
	return issuer
}

func readScopes(v value) []string {
	if !v.given() {
		return []string{"openid", "email", "profile"}
	}
	scopes := v.names()
	if !slices.Contains(scopes, "openid") {
		scopes = slices.Insert(scopes, 0, "openid")
	}
	return scopes
}

func readGroups(v value) map[string]access.Grant {
	groups := map[string]access.Grant{}
	for _, member := range v.members() {
		member.checkName(member.name)
		s := member.section()
		groups[member.name] = access.Grant{Roles: s.get("roles").names(), Tools: readToolLimit(s.get("tools"))}
		s.done()
	}
	if len(groups) == 0 {
		v.fail("names no group, so nobody could sign on; map the provider's groups to roles, as in {payments: {roles: [finance]}}")
	}
	return groups
}

// tieOperator records which of the provider's subjects an operator is, and reports whether it is any.
// It takes a subject, and not an address or a username, since people can change those.
func (c *Config) tieOperator(member named, v value, operator Operator) (tied bool) {
	if c.SignOn == nil {
		if v.given() {
			v.warn("does nothing without an `sso` section; add one, or remove the key")
		}
		return false
	}
	if strings.HasPrefix(member.name, access.SignOnPrefix) {
		member.fail("names that begin with %q are those of people who sign on; choose another", access.SignOnPrefix)
	}
	switch {
	case !v.given():
		if len(operator.Roles) > 0 {
			member.warn("may also be somebody who signs on, and would then count as two approvers; " +
				"give their subject at the provider as `sso`, or say `sso: false` if no holder of this token can sign on")
		}
		return false
	case v.is(boolKind):
		if v.boolean(false) {
			v.fail("must be this person's subject at the provider, or false")
		}
		return false
	}
	subject := v.name("")
	if other, taken := c.SignOn.Operators[subject]; taken {
		v.fail("is also the subject of operators.%s, so one person would count as two; make them one operator, with a list of tokens", other)
	}
	if strings.Contains(subject, "@") {
		v.warn("looks like an address, and is compared only with the claim `sub`; check it against the subject that the log shows when this person signs on")
	}
	c.SignOn.Operators[subject] = member.name
	return true
}

// groupHolds reports whether a group of the single sign-on has a role. Nothing here says how many people that is.
func (c *Config) groupHolds(role string) bool {
	if c.SignOn == nil {
		return false
	}
	for _, grant := range c.SignOn.Groups {
		if slices.Contains(grant.Roles, role) {
			return true
		}
	}
	return false
}
