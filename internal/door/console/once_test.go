package console_test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestAFormThatComesManyTimesActsOnce(t *testing.T) {
	s := newFleet(t, configuration)
	s.kill("first", "second")
	lead := s.as("lead")
	lead.open("/").is(200, "Inbox")
	action, values := lead.open("/console/dead").press("Dry run a replay").form("Replay 2", "note", "mended")
	answers := make([]*page, 4)
	var senders sync.WaitGroup
	for i := range answers {
		senders.Go(func() { answers[i] = lead.send(http.MethodPost, action, values) })
	}
	senders.Wait()
	for _, answer := range answers {
		answer.is(200, "Replayed 2", "2 of pay, with the cause fatal")
	}
	s.becomes("first", intent.Succeeded, 2, 1)
	s.as("deputy").open(answers[0].Request.URL.Path).is(404, "not kept")

	t.Log("An old form does nothing again, and the same words from a later page do.")
	pause := lead.open("/console/tools")
	pause.press("Pause recharge", "note", "an audit").is(200, "recharge paused").press("Resume recharge", "note", "done").is(200)
	pause.press("Pause recharge", "note", "an audit").is(200).lacks("recharge paused").
		press("Pause recharge", "note", "an audit").is(200, "recharge paused")

	t.Log("A form whose executor was lost is judged afresh, and what is old goes.")
	s.Exec("UPDATE {schema}.submissions SET answer = NULL, began_at = now() - interval '1 day'")
	lead.send(http.MethodPost, action, values).is(200, "Replayed 0", "2 skipped")
	must.Equal(t, "submissions", s.Count("submissions"), 1)
}
