package api_test

import (
	"fmt"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestSuggestionsComeFromEvidenceAndWork(t *testing.T) {
	s := newSite(t)
	d := s.start(pay)
	const busy, mixed = `{"error":{"code":"busy"}}`, `{"error":"mixed"}`
	settle := func(id, decision string, step faulty.Step) {
		s.Provider.Script(id, step)
		view := d.rest(intentFor(id, "pay"), intent.Unknown)
		as[intent.Case](d.call("lead", "POST /v1/cases/"+view.Case.ID+"/decision", `{"note":"n","decision":"`+decision+`"}`), 200)
	}
	together(10, func(n int) {
		settle(fmt.Sprint("busy", n), "not_happened", faulty.RefuseWith(503, busy, nil))
		settle(fmt.Sprint("number", n), "not_happened", faulty.RefuseWith(503, `{"code":704}`, nil))
		settle(fmt.Sprint("mixed", n), "not_happened", faulty.RefuseWith(503, mixed, nil))
	})
	settle("odd", "happened", faulty.AnswerAfter(503, mixed))
	settle("few", "not_happened", faulty.RefuseWith(502, "", nil))
	groups := func() []wire.ReplyGroup {
		return as[wire.Suggestions](d.call("helpdesk", "GET /v1/tools/pay/suggestions", ""), 200).Groups
	}
	learned := groups()
	must.Equal(t, "the groups", join(learned, func(g wire.ReplyGroup) string {
		return fmt.Sprintf("%d/%s/%d/%d/%s%s", g.Status, g.Code, g.Happened, g.NotHappened, g.Suggested, g.Contradicted)
	}), "503/mixed/1/10/ 503/704/0/10/transient 503/busy/0/10/transient 502//0/1/")

	// The suggested rules match their own replies and no others.
	taught := s.start(fmt.Sprintf(`taught: {USUAL, classify: [{when: '%s', verdict: transient}, {when: '%s', verdict: transient}]}`, learned[1].When, learned[2].When))
	for id, c := range map[string]struct {
		body string
		want intent.State
	}{"a": {busy, intent.Succeeded}, "b": {`{"error":"busy"}`, intent.Succeeded}, "c": {`{"code":704}`, intent.Succeeded}, "d": {mixed, intent.Unknown}, "e": {"<html>", intent.Unknown}} {
		s.Provider.Script(id, faulty.RefuseWith(503, c.body, nil))
		taught.rest(intentFor(id, "taught"), c.want)
	}

	// A rule that the earlier evidence speaks against is flagged.
	s.Provider.Script("f", faulty.RefuseWith(503, mixed, nil))
	s.start(`pay: {USUAL, classify: [{when: 'response.status == 503', verdict: semantic}]}`).rest(intentFor("f", "pay"), intent.Failed)
	must.Contain(t, join(groups(), func(g wire.ReplyGroup) string { return g.Contradicted }), "semantic says that there was no effect")
}
