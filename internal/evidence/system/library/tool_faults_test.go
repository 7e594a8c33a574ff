package library_test

import (
	"context"
	"errors"
	"net/url"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/tool"
)

func TestEveryURLInAnErrorIsCutToItsHost(t *testing.T) {
	s := newExecutorSite(t)
	failed := func(host string, cause error) error {
		return &url.Error{Op: "Post", URL: "https://" + host + "/?key=secret", Err: cause}
	}
	f := semel.Func[struct{}, int]{Name: "t", Call: func(context.Context, intent.Call, struct{}) (int, error) {
		no := errors.New("no")
		return 0, semel.Semantic(errors.Join(failed("a.example", failed("b.example", no)), failed("c.example", no)))
	}}
	e, _ := s.run(semel.Config{Tools: []*tool.Tool{f.Tool()}})
	view := s.do(e, "a", "t", `{}`)
	wantView(t, view, intent.Failed, 1, `Post "b.example": no`)
	wantView(t, view, intent.Failed, 1, `Post "c.example": no`)
}

func TestNothingIsDisprovedWhileItsCallStillRuns(t *testing.T) {
	s := newExecutorSite(t)
	var effects, lookups atomic.Int32
	wake, woken := context.WithCancel(s.ctx)
	defer woken()
	late := semel.Func[struct{}, int]{
		Name: "t", SettlesWithin: time.Millisecond,
		Call: func(_ context.Context, call intent.Call, _ struct{}) (int, error) {
			if call.Attempt == 1 {
				<-wake.Done()
			}
			effects.Add(1)
			return call.Attempt, nil
		},
		Lookup: func(context.Context, intent.Call, struct{}) (int, bool, error) {
			lookups.Add(1)
			return 1, effects.Load() > 0, nil
		},
	}.Tool()
	late.Contract.Timeout, late.Contract.Lookup.Every, late.Contract.Retry.Initial = time.Second, time.Millisecond, time.Millisecond
	s.run(semel.Config{Tools: []*tool.Tool{late}})
	in := intent.Intent{ID: "a", Tool: "t", Args: []byte(`{}`)}
	_, err := s.client().Publish(s.ctx, in)
	must.NoError(s.T, err)
	teststack.Eventually(t, "a few lookups, or another attempt", func() bool { return lookups.Load() >= 4 || effects.Load() > 0 })
	woken()
	view, err := s.client().Do(s.ctx, in)
	must.NoError(s.T, err)
	wantView(t, view, intent.Succeeded, 1, "1")
	if effects.Load() != 1 {
		t.Errorf("got %d effects", effects.Load())
	}
}

type fieldError struct{ field string }

func (e *fieldError) Error() string { return e.field }

type typedNilArgs struct{}

func (typedNilArgs) Validate() error { return (*fieldError)(nil) }

func TestAnErrorThatPanicsWhenReadHarmsNobody(t *testing.T) {
	s := newExecutorSite(t)
	e, _ := s.run(semel.Config{Tools: []*tool.Tool{echoTool[typedNilArgs]("t")}})
	wantView(t, s.do(e, "a", "t", `{}`), intent.Failed, 0, "panicked")
}

func TestAToolThatEndsItsGoroutineGivesItsSlotBack(t *testing.T) {
	s := newExecutorSite(t)
	exits := semel.Func[struct{}, string]{Name: "t", Call: func(context.Context, intent.Call, struct{}) (string, error) {
		runtime.Goexit()
		return "", nil
	}}.Tool()
	exits.Policy.Twins.Off = true
	e, _ := s.run(semel.Config{Tools: []*tool.Tool{exits}, Slots: 1})
	for _, id := range []string{"a", "b"} {
		if view := s.do(e, id, "t", `{}`); view.State != intent.Unknown || view.Attempts != 1 {
			t.Errorf("%s is %s after %d attempts; want unknown after 1", id, view.State, view.Attempts)
		}
	}
}
