package notify

import (
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
)

func TestAClosedCaseSaysHowItClosed(t *testing.T) {
	for closed, want := range map[string]string{
		`{"by": "sam", "decision": "deny", "note": "too much"}`:                      "`sam deny: too much`",
		`{"by": "sam", "decision": "not_happened", "retry": true, "note": "absent"}`: "`sam not_happened with a retry: absent`",
		`{"note": "the intent has failed"}`:                                          "`the intent has failed`",
	} {
		line := slack{}.line(readEventSummary([]byte(`{"type": "semel.case.closed", "data": {"closed": ` + closed + `}}`)))
		if !strings.HasSuffix(line, want) {
			t.Errorf("%q does not end with %s", line, want)
		}
	}
}

func TestAnApprovalInPartAndAStopSayWhoActed(t *testing.T) {
	for event, want := range map[string]string{
		`{"type": "semel.case.approved", "data": {"approvers": 2, "approved_by": ["ann"]}}`:                           "`1 of 2 approvals (ann)`",
		`{"type": "semel.case.closed", "data": {"closed": {"by": "ann", "decision": "approve", "amended": true}}}`:    "`ann approve with changed arguments",
		`{"type": "semel.agent.stopped", "subject": "bot", "data": {"stopped_by": "sam", "note": "it is in a loop"}}`: "agent stopped: `bot`\n    `sam: it is in a loop`",
	} {
		if line := (slack{}).line(readEventSummary([]byte(event))); !strings.Contains(line, want) {
			t.Errorf("%q lacks %q", line, want)
		}
	}
}

func TestAnAgentsStopConcernsAdmins(t *testing.T) {
	stop := rules.Event{Type: intent.EventAgentStopped, Data: &intent.AgentStatus{Agent: "bot", Stopped: true}}
	if !concerns(stop, "admin", nil) || concerns(stop, "finance", nil) {
		t.Error("a stop must concern admins, and no other role")
	}
}
