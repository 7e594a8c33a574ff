package executor

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"unicode/utf8"

	"github.com/semelhq/semel/internal/core/schedule"
	"github.com/semelhq/semel/tool"
)

func takeAll(s *slots, tool string) (n int) {
	for s.take(tool) != nil {
		n++
	}
	return n
}

func TestNoToolHoldsEverySlot(t *testing.T) {
	for _, c := range []struct{ total, first int }{{2, 1}, {4, 3}, {64, 56}, {256, 227}} {
		s := newSlots(c.total, []string{"hung", "other"}, func(string) {})
		if got := takeAll(s, "hung"); got != c.first || s.take("other") == nil {
			t.Errorf("of %d slots the first tool took %d; want %d, and one left for the other", c.total, got, c.first)
		}
	}
	if got := takeAll(newSlots(64, []string{"only"}, func(string) {}), "only"); got != 64 {
		t.Errorf("an executor's only tool took %d of 64 slots", got)
	}
}

func TestManyHangingToolsLeaveASlotForAnother(t *testing.T) {
	tools := strings.Split("abcdefghijklmnopq", "")
	s := newSlots(256, tools, func(string) {})
	for _, tool := range tools {
		if takeAll(s, tool) == 0 {
			t.Errorf("the tools before %s left it no slot", tool)
		}
	}
}

func TestClosedSlotsDrain(t *testing.T) {
	s := newSlots(4, []string{"a", "b"}, func(string) {})
	slot := s.take("a")
	if slot == nil || !s.move(slot, "b") || s.move(slot, "absent") || s.take("absent") != nil {
		t.Fatal("slots go to the executor's tools, and to no other")
	}
	drained := s.close()
	if s.take("a") != nil || s.move(slot, "b") {
		t.Error("a closed executor began more work")
	}
	select {
	case <-drained:
		t.Fatal("drained with a call in flight")
	default:
	}
	s.release(slot)
	<-drained
}

func TestAnyResultCanBeStored(t *testing.T) {
	for _, result := range []string{"not JSON", "\"\xff\"", strings.Repeat("\x00", 2*tool.MaxResult)} {
		got := sanitizeResult(tool.Outcome{Result: []byte(result)})
		if !json.Valid(got.Result) || !utf8.Valid(got.Result) || len(got.Result) > tool.MaxResult || got.Truncated != (len(result) > tool.MaxResult) {
			t.Errorf("%.20q became %.40q, truncated %t", result, got.Result, got.Truncated)
		}
	}
}

// An intent that commits between a pass's query and its end finds the backlog still set, and wakes nobody.
func TestEndOfABacklogAsksForOneMorePass(t *testing.T) {
	var wakes int
	s := newSlots(1, []string{"pay"}, func(string) { wakes++ })
	s.take("pay")
	s.setBacklog([]string{"pay"}, map[string]schedule.Wait{"pay": schedule.ForSlot})
	s.setBacklog([]string{"pay"}, nil)
	s.setBacklog([]string{"pay"}, nil)
	if wakes != 1 {
		t.Errorf("%d wakes; want 1", wakes)
	}
}

func TestCallersGetSlotsInTurnOrGoOnWithout(t *testing.T) {
	s := newSlots(1, []string{"pay"}, func(string) {})
	slot := s.await(t.Context(), "pay")
	if slot == nil || s.await(t.Context(), "other") != nil {
		t.Fatal("a free slot must be taken at once, and an unknown tool must not wait")
	}
	var turns [4]*caller
	for i := range turns {
		turns[i], _ = s.join("pay")
	}
	if !s.leave(turns[0], true) {
		t.Fatal("a caller could not give up its turn")
	}
	s.release(slot)
	if s.leave(turns[1], true) || <-turns[1].slot == nil || len(turns[2].slot) > 0 || s.countFree() != 0 {
		t.Fatal("the slot must go to the first who still waits, who cannot then leave without it")
	}
	s.setBacklog([]string{"pay"}, map[string]schedule.Wait{"pay": schedule.ForSlot})
	if <-turns[2].slot != nil || <-turns[3].slot != nil || s.await(t.Context(), "pay") != nil {
		t.Fatal("a caller overtook a backlog")
	}
}

func TestACallerIsRecordedWhenNoSlotComes(t *testing.T) {
	s := newSlots(1, []string{"pay"}, func(string) {})
	slot := s.take("pay")
	if s.await(t.Context(), "pay") != nil {
		t.Fatal("it got a slot that was held")
	}
	s.release(slot)
	if s.countFree() != 1 {
		t.Fatal("the slot went to a caller that had left")
	}
}

func TestAnEraEndsWithItsOwnAndAllEarlierCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &Executor{slots: newSlots(8, []string{"a"}, func(string) {})}
		hasEnded := func(calls <-chan struct{}) bool {
			synctest.Wait()
			select {
			case <-calls:
				return true
			default:
				return false
			}
		}
		early := e.slots.take("a")
		first := e.CallsEnded()
		second := e.CallsEnded()
		late := e.slots.take("a")
		if hasEnded(first) || hasEnded(second) {
			t.Error("an era ended while a call that may belong to it was under way")
		}
		e.slots.move(early, "a")
		if !hasEnded(first) || !hasEnded(second) {
			t.Error("an era waits for later calls")
		}
		e.slots.release(early)
		e.slots.release(late)
		if !hasEnded(e.CallsEnded()) {
			t.Error("an era with no call has not ended")
		}
	})
}
