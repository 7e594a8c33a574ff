package outbox

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/dev/devstack"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestShrinkLeavesOutNoMoreThanItMust(t *testing.T) {
	t.Parallel()
	step := fmt.Sprintf(`{"name":"s","intent":{"state":"failed","next":"stop","result":%[1]q,"reference":%[2]q,"error":{"code":"c","message":%[1]q}}}`,
		strings.Repeat("é", 2000), strings.Repeat("r", 200))
	body := []byte(`{"id":"p","state":"stalled","next":"stop","version":9007199254740993,"later":"<>","advice":"Ask.","reason":"` +
		strings.Repeat("why ", 100) + `","steps":[` + strings.Join(slices.Repeat([]string{step}, 10), ",") + `]}`)
	for _, want := range []struct{ kept, gone string }{
		{strings.Repeat("é", 2000), `"result":`},
		{`"reference"`, strings.Repeat("é", 200)},
		{`"result_omitted":true`, `"reference"`},
		{`"advice":"Ask."`, `"intent"`},
		{`"steps":[]`, `"reason"`},
	} {
		room := len(body) - 1
		body = must.Get(Shrink(body, room))(t)
		if len(body) > room || !json.Valid(body) || strings.Contains(string(body), want.gone) {
			t.Fatalf("for %d bytes without %.20s, got %s", room, want.gone, body)
		}
		must.Contain(t, string(body), want.kept, `"id":"p"`, `"state":"stalled"`, `"next":"stop"`, `"version":9007199254740993`, `"later":"<>"`)
	}
}

func TestAShrunkCaseStillCountsItsApprovers(t *testing.T) {
	t.Parallel()
	names := slices.Repeat([]string{strings.Repeat("語", 200)}, 9)
	body := must.Get(json.Marshal(object{"approvers": 10, "approved_by": names, "amend": names}))(t)
	var shrunk struct {
		Approvers  int
		ApprovedBy []string `json:"approved_by"`
	}
	must.NoError(t, json.Unmarshal(must.Get(Shrink(body, 1<<10))(t), &shrunk))
	must.DeepEqual(t, []int{len(shrunk.ApprovedBy), shrunk.Approvers}, []int{9, 10})
}

func TestWaitingEventsAreShrunkOrDroppedAndNeverCut(t *testing.T) {
	t.Parallel()
	const maxPayload = 4 << 10
	stack := *teststack.Shared(t)
	broker := must.Get(devstack.StartNATS(devstack.NATSOptions{MaxPayload: maxPayload}))(t)
	t.Cleanup(func() { must.NoError(t, broker.Stop()) })
	stack.NATSURL = broker.URL()
	s := newSite(t, &stack)

	event := func(id uuid.UUID, field string, size int) []byte {
		return fmt.Appendf(nil, `{"specversion":"1.0","id":"%s","data":{%q:%q}}`, id, field, strings.Repeat("x", size))
	}
	msgs := s.messages(3, "")
	for i := range msgs {
		msgs[i].ID = uuid.Must(uuid.NewV7())
	}
	msgs[0].Body = event(msgs[0].ID, "id", maxPayload)
	// This one would fit but for its header.
	msgs[1].Body, msgs[1].Header = event(msgs[1].ID, "result", maxPayload-500), map[string]string{"tracestate": strings.Repeat("t", 512)}
	// This is a dead letter, whose sender wrote a CloudEvent.
	msgs[2].Body = event(uuid.New(), "result", maxPayload)
	s.write(msgs...)
	log := new(lines)
	s.start(RelayConfig{Log: zerolog.New(log)})
	s.untilRows("true", 0)

	s.expectStored(2)
	got := s.Messages(t, s.stream())
	if !json.Valid(got[0].Data) || got[0].Header.Get(headerTruncated) != "" || got[1].Header.Get(headerTruncated) == "" {
		t.Errorf("the headers are %v and %v", got[0].Header, got[1].Header)
	}
	must.Contain(t, string(got[0].Data), `"result_omitted":true`, msgs[1].ID.String())
	must.Equal(t, "reports of a dropped event", log.count("an event was dropped"), 1)
}
