package api_test

import (
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestPauseAndResume(t *testing.T) {
	s := newSite(t)
	s.start(`pay: {USUAL, limits: {concurrency: 3, rate: 600/m}, breaker: {after: 7, probe: 1m}}`)
	d := s.start(`plain: {USUAL, breaker: false}`) // it knows pay only from the registry
	const note = `{"note":"an audit"}`
	for _, verb := range []string{"pause", "resume"} {
		d.call("bot", "POST /v1/tools/pay/"+verb, note).refused(403, "forbidden", "")
		d.call("helpdesk", "POST /v1/tools/pay/"+verb, note).refused(403, "forbidden", "finance")
		d.call("lead", "POST /v1/tools/pay/"+verb, `{"note":" "}`).refused(400, "invalid", "a note is required")
		d.call("lead", "POST /v1/tools/pay/"+verb, `{"note":"a\u0000b"}`).refused(400, "invalid", "has a NUL")
		d.call("lead", "POST /v1/tools/pay/"+verb, `{"note":"`+strings.Repeat("é", 2001)+`"}`).refused(400, "invalid", "shorten it")
		for _, name := range []string{"none", "%00", "%FF", strings.Repeat("x", 3000)} {
			d.call("boss", "POST /v1/tools/"+name+"/"+verb, note).refused(404, "not_found", "tool")
		}
	}
	tools := func(who string) string { return string(d.call(who, "GET /v1/tools", "").body) }
	must.Contain(t, tools("lead"), `"paused":false,"limits":{"concurrency":3,"rate":10},"breaker":{"after":7,"probe":"1m"}}`)
	must.Contain(t, tools("lead"), `"paused":false}`)

	paused := as[intent.ToolStatus](d.call("lead", "POST /v1/tools/pay/pause", note), 200)
	must.Equal(t, "the status", paused, intent.ToolStatus{Tool: "pay", Paused: true, Since: paused.Since, PausedBy: "lead", Note: "an audit"})
	must.Equal(t, "a second pause", as[intent.ToolStatus](d.call("lead", "POST /v1/tools/pay/pause", `{"note":"again"}`), 200), paused)
	listed := as[intent.Page[intent.ToolView]](d.call("helpdesk", "GET /v1/tools", ""), 200).Items
	must.Equal(t, "which are paused", [2]bool{*listed[0].Paused, *listed[1].Paused}, [2]bool{true, false})
	must.Equal(t, "the listed status", *listed[0].Stopped, paused)
	must.Equal(t, "an agent is told", strings.Contains(tools("bot"), "paused") || strings.Contains(tools("bot"), "limits"), false)

	as[intent.View](d.call("bot", "POST /v1/intents", intentFor("a", "pay")), 202)
	must.Equal(t, "the status", as[intent.ToolStatus](d.call("lead", "POST /v1/tools/pay/resume", note), 200), intent.ToolStatus{Tool: "pay"})
	d.ends("a", intent.Succeeded)
	d.WantCounts("a", 1, 1)
}
