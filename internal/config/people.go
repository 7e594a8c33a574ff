package config

import (
	"slices"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/suggest"
)

// shortToken is the length under which a token draws a warning.
const shortToken = 16

// An Agent may submit intents.
type Agent struct {
	// Tokens is empty if the agent may use NATS only.
	Tokens []string
	// Tools are those that it may use. "*" is all of them.
	Tools []string
	// Runs are those that it may guard, and so run itself.
	Runs []string
}

// An Operator is a person who may read intents, and decide the cases of their roles.
type Operator struct {
	Tokens []string
	Roles  []string
	// Tools are the only ones that it may read and act on. Nil is all of them.
	Tools []string
}

// tokenHolders has the path of each token's holder.
type tokenHolders map[string]string

func (h tokenHolders) read(v value, holder string) (tokens []string) {
	for _, item := range v.items() {
		token := item.required("give a token, or remove the item").credential()
		switch other, taken := h[token]; {
		case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
			item.fail("a token must be ASCII with no space or line break, to fit an Authorization header")
		case taken && other != holder:
			item.fail("this token is also that of %s; a token is the only proof of who is calling, so give each their own", other)
		case len(token) < shortToken:
			item.warn("a token of fewer than %d characters can be guessed; make one with `openssl rand -hex 24`", shortToken)
		}
		h[token] = holder
		tokens = append(tokens, token)
	}
	return tokens
}

func readAgents(v value, holders tokenHolders) map[string]Agent {
	if v.node == nil {
		return nil
	}
	// A section whose last agent was commented out must not permit every agent.
	agents := map[string]Agent{}
	for _, member := range v.members() {
		if err := intent.CheckAgent(member.name); err != nil {
			member.fail("%v", err)
		}
		s := member.section()
		agents[member.name] = Agent{Tokens: holders.read(s.get("token"), member.path), Tools: readPermitted(s.get("tools")), Runs: s.get("runs").names()}
		s.done()
	}
	if len(agents) == 0 {
		v.warn("names no agent, so every intent will be refused; add one, or remove the section")
	}
	return agents
}

func readPermitted(v value) []string {
	names := v.names()
	if !v.given() {
		v.warn(`is missing, so this agent may use no tool; list them, or give ["*"]`)
	}
	for i, item := range v.items() {
		if v.config.toolNamed(names[i]) != nil || names[i] == "*" {
			continue
		}
		hint := "another executor must have it"
		if meant := suggest.Closest(names[i], v.config.toolNames()); meant != "" {
			hint = suggest.Hint(names[i], []string{meant})
		}
		item.warn("this file declares no tool %s; %s", item.written(), hint)
	}
	return names
}

// readToolLimit gives nil if there is no limit.
func readToolLimit(v value) []string {
	if v.node == nil {
		return nil
	}
	// A list whose last tool was commented out must not lift the limit.
	if len(v.items()) == 0 {
		v.fail("names no tool; list those that may be read, or remove the key for all of them")
		return []string{}
	}
	names := readPermitted(v)
	if slices.Contains(names, "*") {
		return nil
	}
	return names
}

func readOperators(v value, holders tokenHolders) map[string]Operator {
	operators := map[string]Operator{}
	for _, member := range v.members() {
		member.checkName(member.name)
		s := member.section()
		operator := Operator{Tokens: holders.read(s.get("token"), member.path), Roles: s.get("roles").names(), Tools: readToolLimit(s.get("tools"))}
		tied := v.config.tieOperator(member, s.get("sso"), operator)
		switch {
		case len(operator.Tokens) > 0:
		case !tied:
			s.get("token").fail("is missing; an operator can do nothing without one")
		case operator.Roles != nil || operator.Tools != nil:
			member.fail("has no token, so its roles and tools would do nothing; remove them, since a sign-on gets its own from `sso.groups`")
		}
		operators[member.name] = operator
		s.done()
	}
	return operators
}
