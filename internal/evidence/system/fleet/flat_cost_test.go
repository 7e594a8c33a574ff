package fleet_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// publishAll has the application publish the intents that an expression gives for n from 1 to count.
func (f *fleet) publishAll(message string, count int) {
	f.T.Helper()
	f.Exec(`SELECT {schema}.publish('bot', `+message+`::text) FROM generate_series(1, $1::int) n`, count)
}

func TestDuplicatesCostTheSameInALine(t *testing.T) {
	f := newFleet(t, teststack.Metered)
	f.start(`pay: {http: {url: PAY}, same_effect: {key: args.order}, order_by: "args.?k"}`)
	const count = 200
	send := func(name, more string) {
		f.publishAll(`json_build_object('id', '`+name+`' || n, 'tool', 'pay', 'args', json_build_object('order', 'o' || n, 'amount', 1`+more+`))`, count)
	}
	send("first", "")
	f.awaitCount("intents WHERE state = 'succeeded'", count)
	again := func(name, more string, total int) teststack.Cost {
		return f.Cost(t, func() {
			send(name, more)
			f.awaitCount("intents WHERE state = 'duplicate'", total)
		})
	}
	plain := again("a", "", count)
	again("b", ", 'k', 'account'", 2*count).WantWithinTwice(t, "in one line", plain)
	f.WantCounts("o1", 1, 1)
}

func TestATurnInALineTakesTwoBatches(t *testing.T) {
	f := newFleet(t, teststack.Metered)
	f.start(`pay: {http: {url: PAY}, order_by: args.k}`)
	const count = 200
	cost := f.Cost(t, func() {
		f.publishAll(`json_build_object('id', 'i' || n, 'tool', 'pay', 'args', json_build_object('order', 'o' || n, 'amount', 1, 'k', 'account'))`, count)
		f.awaitCount("intents WHERE state = 'succeeded'", count)
	})
	if cost.Batches < count || cost.Batches > 2*count+count/2 {
		t.Errorf("%d intents took %d batches, but each needs one to begin its call and one to record it", count, cost.Batches)
	}
	f.WantCounts("o1", 1, 1)
}

func TestLapsedSuccessesCostTheirKeyNothing(t *testing.T) {
	f := newFleet(t, teststack.Metered)
	p := f.start(`pay: {http: {url: PAY}, same_effect: {key: "'one'", within: 1ms}}`)
	oneByOne := func(name string) teststack.Cost {
		return f.Cost(t, func() {
			for i := range 20 {
				id := fmt.Sprint(name, i)
				must.Equal(t, "the status", p.Call(http.MethodPost, "/v1/intents?wait=1m", agentToken, intentFor(id, "pay"), nil), http.StatusOK)
				f.awaitCount("marks WHERE until IS NULL OR until > now()", 0)
				f.WantCounts(id, 1, 1)
			}
		})
	}
	plain := oneByOne("a")
	f.Exec(`INSERT INTO {schema}.marks SELECT mark, now() - n * interval '1h', now() - n * interval '1h' + interval '1s', 'old' || n
		FROM (SELECT mark FROM {schema}.marks UNION SELECT mark FROM {schema}.lapsed_marks) m, generate_series(1, 4000) n`)
	p.submit("moves them", "pay")
	p.until("moves them", intent.Succeeded)
	f.awaitCount("marks WHERE until IS NULL OR until > now()", 0)
	oneByOne("b").WantWithinTwice(t, "with 4,000 lapsed", plain)
}

// largeResult starts a provider that answers once it is released, with a result that does not compress.
func largeResult(t *testing.T, size int) (url string, release func()) {
	var result strings.Builder
	for result.Len() < size {
		result.WriteString(rand.Text())
	}
	released, release := context.WithCancel(t.Context())
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-released.Done()
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"text":%q}`, result.String())
	}))
	t.Cleanup(provider.Close)
	return provider.URL, release
}

func TestTellingFollowersDoesNotWriteTheResultAgain(t *testing.T) {
	f := newFleet(t, teststack.Metered)
	const followers, size = 320, 900_000
	provider, release := largeResult(t, size)
	p := f.start(`pay: {http: {url: "` + provider + `"}, timeout: 2m, same_effect: {key: "'one'"}}`)
	p.submit("twin", "pay")
	f.publishAll(`json_build_object('id', 'f' || n, 'tool', 'pay', 'args', json_build_object('order', 'twin', 'amount', 100))`, followers)
	f.awaitCount("intents WHERE state = 'duplicate'", followers)
	witnessed := func() int {
		return int(must.Get(f.JS.Stream(t.Context(), f.streams.Witness()))(t).CachedInfo().State.Bytes)
	}
	before := witnessed()
	cost := f.Cost(t, func() {
		release()
		f.awaitCount("intents WHERE state = 'duplicate' AND version = 2", followers)
		f.awaitCount("intents WHERE check_at IS NOT NULL", 0)
	})
	copied := witnessed() - before
	t.Logf("%d bytes of WAL, and %d to the witness", cost.WAL, copied)
	// The rest of what is written of a follower comes to a few kilobytes.
	if cost.WAL < size || cost.WAL > 3*size || copied > 5*size {
		t.Errorf("a result of %d bytes cost %d bytes in the witness, and %v", size, copied, cost)
	}
	if got := len(p.view("f1").Result); got < size {
		t.Errorf("a follower's result has %d bytes", got)
	}
}

func planOfLength(id string, steps int) string {
	listed := make([]string, steps)
	for i := range listed {
		listed[i] = fmt.Sprintf(`{"name":"s%d","tool":"pay","args":{"order":"%s-%[1]d","amount":1}}`, i, id)
	}
	return fmt.Sprintf(`{"id":%q,"steps":[%s]}`, id, strings.Join(listed, ","))
}

func TestAStepOfALongPlanCostsWhatOneOfAShortPlanDoes(t *testing.T) {
	f := newFleet(t, teststack.Metered)
	p := f.start(`pay: {http: {url: PAY}, same_effect: {key: args.order}}`)
	hundredSteps := func(name, sends string, length int) teststack.Cost {
		return f.Cost(t, func() {
			for i := range intent.MaxSteps / length {
				var view intent.PlanView
				original := fmt.Sprint(sends, i)
				plan := strings.Replace(planOfLength(original, length), original, fmt.Sprint(name, i), 1)
				p.Call(http.MethodPost, "/v1/plans?wait=1m", agentToken, plan, &view)
				must.Equal(t, "the plan's state", view.State, intent.PlanSucceeded)
				f.WantCounts(fmt.Sprintf("%s-%d", original, length-1), 1, 1)
			}
		})
	}
	short := hundredSteps("short", "short", 4)
	hundredSteps("long", "long", intent.MaxSteps).WantWithinTwice(t, "in one plan", short)
	short = hundredSteps("short again", "short", 4)
	hundredSteps("long again", "long", intent.MaxSteps).WantWithinTwice(t, "in one plan that is sent again", short)
}
