package library_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

type richArgs struct {
	N     int64           `json:"n"`
	Small uint8           `json:"small,omitempty"`
	ID    *uuid.UUID      `json:"id,omitempty"`
	At    time.Time       `json:"at,omitzero"`
	Bytes []byte          `json:"bytes,omitempty"`
	Raw   json.RawMessage `json:"raw,omitempty"`
	Any   any             `json:"any,omitempty"`
}

func (a richArgs) Validate() error {
	switch a.N {
	case 13:
		return errors.New("n is unlucky")
	case 666:
		panic("a secret")
	}
	return nil
}

func TestArgumentsAreHeldToTheirType(t *testing.T) {
	s := newExecutorSite(t)
	e, _ := s.run(semel.Config{Tools: []*tool.Tool{echoTool[richArgs]("t")}})
	const rich = `{"n":9223372036854775807,"id":"5e3e1a0c-6f0d-4b7a-9c52-8d1f2b7c4e90","at":"2026-01-02T03:04:05Z","bytes":"AAE=","raw":[1.10],"any":9007199254740993}`
	for args, want := range map[string]string{rich: rich, `{"n":9007199254740993.0}`: `{"n":9007199254740993}`, `{"n":1e3}`: `{"n":1000}`} {
		wantView(t, s.do(e, uuid.NewString(), "t", args), intent.Succeeded, 1, want)
	}
	for args, want := range map[string]string{
		`{}`:                          `missing properties: ["n"]`,
		`{"n":"1"}`:                   "args.n: type",
		`{"n":null}`:                  "args.n: type",
		`{"n":1.5}`:                   "args.n: type",
		`{"n":1,"N":2}`:               `["N"]`,
		`{"n":1,"small":256}`:         "args.small: maximum",
		`{"n":9223372036854775808}`:   "does not fit a Go int64",
		`{"n":1.0000000000000000001}`: "does not fit a Go int64",
		`{"n":1e999999999}`:           "does not fit a Go int64",
		`{"n":1,"id":"x"}`:            "invalid UUID",
		`{"n":13}`:                    "n is unlucky",
		`{"n":666}`:                   "panicked with a string",
	} {
		view := s.do(e, uuid.NewString(), "t", args)
		wantView(t, view, intent.Failed, 0, want)
		wantView(t, view, intent.Failed, 0, "invalid_args")
	}
}

type panicsWhenEncoded struct{}

func (panicsWhenEncoded) MarshalJSON() ([]byte, error) { panic("no") }

func TestWhatAFunctionReturns(t *testing.T) {
	s := newExecutorSite(t)
	no := errors.New("no such order")
	type ending struct {
		state    intent.State
		attempts int
		words    string
	}
	doubt := ending{intent.Unknown, 1, "unknown_outcome"}
	cases := map[string]struct {
		result    any
		err       error
		plain, tx ending // tx is the same, if empty
	}{
		"unmarked":  {err: no, plain: doubt, tx: ending{intent.Dead, 2, "exhausted"}},
		"panic":     {plain: doubt, tx: ending{intent.Dead, 2, "exhausted"}},
		"joined":    {err: errors.Join(semel.Semantic(no), no), plain: doubt, tx: ending{intent.Dead, 2, "exhausted"}},
		"transient": {err: semel.Transient(no), plain: ending{intent.Dead, 2, "exhausted"}},
		"later":     {err: semel.RetryAfter(no, 2*classifier.MaxRetryAfter), plain: ending{intent.Dead, 1, "30 days"}},
		"semantic":  {err: fmt.Errorf("wrapped: %w", semel.Semantic(no)), plain: ending{intent.Failed, 1, "wrapped: no such order"}},
		"fatal":     {err: semel.Fatal(&url.Error{Op: "Post", URL: "https://pay.example/hook?key=secret", Err: no}), plain: ending{intent.Dead, 1, `Post "pay.example": no`}},
		"nil":       {result: "<ok>", err: semel.Fatal(nil), plain: ending{intent.Succeeded, 1, `"<ok>"`}},
		"nan":       {result: math.NaN(), plain: ending{intent.Succeeded, 1, ""}},
		"encoder":   {result: panicsWhenEncoded{}, plain: ending{intent.Succeeded, 1, ""}},
		"huge":      {result: strings.Repeat(`"`, tool.MaxResult), plain: ending{intent.Succeeded, 1, `\\\"`}},
	}
	type named struct{ Case string }
	call := func(_ context.Context, _ intent.Call, args named) (any, error) {
		if args.Case == "panic" {
			panic("no")
		}
		return cases[args.Case].result, cases[args.Case].err
	}
	tools := []*tool.Tool{
		semel.Func[named, any]{Name: "plain", Call: call}.Tool(),
		semel.TxFunc[named, any]{Name: "tx", Call: func(ctx context.Context, tx pgx.Tx, c intent.Call, args named) (any, error) {
			if _, err := tx.Exec(ctx, s.Expand("SELECT {schema}.bump(1, 0)")); err != nil {
				return nil, err
			}
			return call(ctx, c, args)
		}}.Tool(),
	}
	for _, t := range tools {
		t.Contract.Retry.Attempts, t.Contract.Retry.Initial = 2, time.Millisecond
	}
	e, _ := s.run(semel.Config{Tools: tools})
	for name, c := range cases {
		if c.tx == (ending{}) {
			c.tx = c.plain
		}
		for kind, want := range map[string]ending{"plain": c.plain, "tx": c.tx} {
			view := s.do(e, kind+" "+name, kind, `{"Case":"`+name+`"}`)
			wantView(t, view, want.state, want.attempts, want.words)
			if view.ResultTruncated != (name == "huge") || len(view.Result) > tool.MaxResult {
				t.Errorf("%s: truncated is %v, at %d bytes", view.ID, view.ResultTruncated, len(view.Result))
			}
		}
	}
	if got := s.counter(); got != 4 {
		t.Errorf("the counter is %d, want one for each of the 4 successes", got)
	}
}

func TestALookupThatFindsNothingCountsOnlyWithItsPromise(t *testing.T) {
	s := newExecutorSite(t)
	declare := func(name string, settlesWithin time.Duration) *tool.Tool {
		t := semel.Func[struct{}, int]{
			Name: name, SettlesWithin: settlesWithin,
			Call: func(_ context.Context, call intent.Call, _ struct{}) (int, error) {
				if call.Attempt == 1 {
					return 0, errors.New("timed out")
				}
				return call.Attempt, nil
			},
			Lookup: func(context.Context, intent.Call, struct{}) (int, bool, error) { return 0, false, nil },
		}.Tool()
		t.Contract.Lookup.Every = time.Millisecond
		return t
	}
	unsure := declare("unsure", 0)
	unsure.Contract.Lookup.EscalateAfter = 200 * time.Millisecond
	e, _ := s.run(semel.Config{Tools: []*tool.Tool{declare("sure", time.Millisecond), unsure}})
	wantView(t, s.do(e, "a", "sure", `{}`), intent.Succeeded, 2, "2")
	wantView(t, s.do(e, "b", "unsure", `{}`), intent.Unknown, 1, "unknown_outcome")
}
