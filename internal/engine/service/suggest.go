package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/store/query"
)

const (
	// enoughEvidence is how many replies evidence must have spoken of, all one way, before a rule is suggested.
	enoughEvidence = 10
	// maxGroups bounds the answer for a provider whose every code is new.
	maxGroups = 200
)

// codePlaces are where the code of a reply is looked for.
var codePlaces = []string{"response.body.error.code", "response.body.error.type", "response.body.code", "response.body.error"}

// Suggestions gives any operator a tool's recent replies, with the rules that
// later evidence supports or contradicts. It applies nothing: history is no warrant.
func (s *Service) Suggestions(ctx context.Context, actor access.Actor, tool string) (wire.Suggestions, error) {
	if err := access.CheckOperator(actor); err != nil {
		return wire.Suggestions{}, err
	}
	tools, err := s.toolsWithinLimit(ctx, actor)
	if err != nil {
		return wire.Suggestions{}, err
	}
	if !slices.ContainsFunc(tools, func(t intent.ToolView) bool { return t.Name == tool }) {
		return wire.Suggestions{}, access.Refuse(access.NotFound, "there is no tool %.200q; `semel tool list` shows the tools", tool)
	}
	groups, err := s.read.Replies(ctx, tool)
	return suggestRules(tool, groups), err
}

func suggestRules(tool string, groups []*query.ReplyGroup) wire.Suggestions {
	s := wire.Suggestions{Tool: tool}
	all := make([]wire.ReplyGroup, 0, len(groups))
	for _, g := range groups {
		all = append(all, wire.ReplyGroup{Status: g.Status, Code: g.Code, Verdict: g.Verdict, Rule: g.Rule,
			Count: g.Count, Happened: g.Happened, NotHappened: g.NotHappened})
		s.Replies += g.Count
	}
	slices.SortFunc(all, func(a, b wire.ReplyGroup) int {
		return cmp.Or(b.Count-a.Count, a.Status-b.Status, strings.Compare(a.Code, b.Code), strings.Compare(a.Verdict, b.Verdict), a.Rule-b.Rule)
	})
	s.Groups = all[:min(len(all), maxGroups)]
	for i := range s.Groups {
		g := &s.Groups[i]
		g.Contradicted = contradiction(*g, all)
		g.Suggested = suggestion(*g, all)
		if g.Suggested != "" {
			g.When = condition(g.Status, g.Code)
		}
	}
	return s
}

// contradiction also weighs like replies that got another verdict. Nobody asks
// about a refusal, so a wrong rule mostly shows in the doubts that came before it.
func contradiction(g wire.ReplyGroup, all []wire.ReplyGroup) string {
	var happened, notHappened int
	telling := g.Code != "" || g.Status >= 300 // a bare 2xx may have any body
	for _, other := range all {
		if other.Status == g.Status && other.Code == g.Code && (telling || other.Verdict == g.Verdict && other.Rule == g.Rule) {
			happened += other.Happened
			if other.Verdict != classifier.Pending.String() {
				notHappened += other.NotHappened
			}
		}
	}
	var verdict classifier.Verdict
	_ = verdict.UnmarshalText([]byte(g.Verdict)) // anything else stays unknown, which nothing contradicts
	switch {
	case verdict.Refusal() && happened > 0:
		return fmt.Sprintf("%s says that there was no effect, but evidence showed one after %d such replies", g.Verdict, happened)
	case verdict == classifier.Succeeded && notHappened > 0:
		return fmt.Sprintf("%s says that there was an effect, but evidence showed none after %d such replies", g.Verdict, notHappened)
	}
	return ""
}

// suggestion is the verdict that could replace a doubt. Every reply that its rule would match must agree.
func suggestion(g wire.ReplyGroup, all []wire.ReplyGroup) string {
	var verdict classifier.Verdict
	switch {
	case g.Verdict != classifier.Unknown.String():
		return ""
	case g.NotHappened >= enoughEvidence:
		verdict = classifier.Transient
	case g.Happened >= enoughEvidence && g.Status < 500: // a server's error is no result to give an agent
		verdict = classifier.Succeeded
	default:
		return ""
	}
	for _, other := range all {
		if other.Status != g.Status || g.Code != "" && other.Code != g.Code {
			continue
		}
		against := other.Happened
		if verdict == classifier.Succeeded {
			against = other.NotHappened
		}
		if against > 0 || other.Verdict != g.Verdict && other.Verdict != verdict.String() {
			return ""
		}
		if other.Code != g.Code && other.Happened+other.NotHappened == 0 {
			return "" // a rule on the status alone would also match these, of which nothing is known
		}
	}
	return verdict.String()
}

// condition is the CEL that matches a status and a code.
func condition(status int, code string) string {
	when := fmt.Sprintf("response.status == %d", status)
	if code == "" {
		return when
	}
	test := " == " + quote(code)
	if n, err := strconv.ParseInt(code, 10, 64); err == nil {
		test = fmt.Sprintf(" in [%s, %d]", quote(code), n)
	}
	return when + " && (" + strings.Join(codePlaces, test+" || ") + test + ")"
}

// quote writes a CEL string in which nothing is special to CEL, YAML, ${…} or a terminal.
func quote(text string) string {
	var out strings.Builder
	for _, c := range text {
		switch {
		case c >= 'a' && c <= 'z', c >= 'A' && c <= 'Z', c >= '0' && c <= '9', c == '_', c == '-', c == '.':
			out.WriteRune(c)
		case c <= 0xffff:
			fmt.Fprintf(&out, `\u%04x`, c)
		default:
			fmt.Fprintf(&out, `\U%08x`, c)
		}
	}
	return `"` + out.String() + `"`
}
