package executor

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/dev/devstack"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/outbox"
)

func TestTheLargestEventsAndReceiptsFitASmallMaxPayload(t *testing.T) {
	t.Parallel()
	stack := *teststack.Shared(t)
	broker := must.Get(devstack.StartNATS(devstack.NATSOptions{MaxPayload: 4 << 10}))(t)
	t.Cleanup(func() { must.NoError(t, broker.Stop()) })
	stack.NATSURL = broker.URL()
	js, streams := stack.JetStream(t), consumer.Streams{Namespace: stack.Namespace}
	must.NoError(t, streams.Ensure(t.Context(), js))

	long, name := strings.Repeat("\x00", 8<<10), strings.Repeat("n", intent.MaxName)
	open := intent.CaseRef{ID: "case-1", Role: name}
	view := &intent.View{
		ID: name, Agent: name, Tool: name, Run: name, RepeatOf: name, SameAs: name, Reference: name, Case: &open,
		State: intent.Failed, Next: intent.Stop, Reason: long, Advice: long, Error: &intent.Failure{Message: long},
		Result: json.RawMessage(`"` + strings.Repeat("x", 8<<10) + `"`),
	}
	plan := &intent.PlanView{
		ID: name, State: intent.PlanFailed, Next: intent.Stop, Reason: long, Advice: long,
		Steps: slices.Repeat([]intent.StepView{{Name: name, Intent: view, Undo: view}}, intent.MaxSteps),
	}
	conflict := &intent.Conflict{ID: name, Differs: slices.Repeat([]string{name}, 32), Message: long}
	closed := &intent.Case{CaseRef: open, Subject: name, Tool: name, Agent: name, Summary: long, Closed: &intent.Closing{By: name, Note: long}}
	const outcome = `"next":"stop"`
	id := `"id":"` + name + `"`

	var committed rules.Outcome
	for _, data := range []any{view, plan, conflict, closed, &intent.ToolStatus{Tool: name, Note: long}} {
		trace := "00-" + strings.Repeat("1", 32) + "-" + strings.Repeat("1", 16) + "-01 " + strings.Repeat("t", 512)
		committed.Events = append(committed.Events, rules.Event{Type: "semel.any", Subject: name, Data: data, Trace: trace})
	}
	messages := must.Get((&Executor{config: Config{Streams: streams}, relays: &relays{}}).messages(nil, &committed))(t)
	must.NoError(t, errors.Join(outbox.JetStream(js)(t.Context(), messages)...))
	events := stack.Messages(t, streams.Events())
	for i, want := range [][]string{{id, outcome, `"state":"failed"`, `"result_omitted":true`}, {id, outcome, `"steps":[]`}, {id, `"differs":["n`}, {"case-1"}, {`"paused"`}} {
		var event intent.Event
		must.NoError(t, json.Unmarshal(events[i].Data, &event))
		must.Equal(t, "the event's id", event.ID, messages[i].ID.String())
		must.Contain(t, string(event.Data), want...)
	}

	heard := must.Get(js.Conn().SubscribeSync("receipt"))(t)
	for want, body := range map[string]intent.Receipt{
		`"result_omitted":true`: {Intent: view}, `"steps":[]`: {Plan: plan}, id: {Conflict: conflict}, `"unreadable":"\u0000`: {Unreadable: long},
	} {
		must.NoError(t, newReceipts(js.Conn(), zerolog.Nop()).publish("receipt", body))
		data := must.Get(heard.NextMsg(time.Minute))(t).Data
		must.NoError(t, json.Unmarshal(data, new(intent.Receipt)))
		must.Contain(t, string(data), want)
	}
}
