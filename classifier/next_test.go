package classifier

import (
	"testing"
	"time"
)

func at(seconds int) time.Time { return time.Date(2030, 1, 1, 0, 0, seconds, 0, time.UTC) }

var (
	digest  = Digest{1}
	plain   = Terms{Effect: Write}
	keyed   = Terms{Effect: Write, Retention: 100 * time.Second}
	bounded = Terms{Effect: Write, SettlesWithin: 10 * time.Second}
)

// history fills in attempts that each begin at second 0, end at 1, and have their deadline at 5.
func history(terms Terms, attempts ...Attempt) *History {
	h := &History{}
	for _, a := range attempts {
		a.Terms, a.Digest, a.Ended, a.Deadline = terms, digest, at(1), at(5)
		a.Began = later(a.Began, at(0))
		h.Begin(a)
		h.WasPending = h.WasPending || a.Verdict == Pending
	}
	return h
}

func TestWarrants(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name    string
		history *History
		present Terms
		now     int
		want    Warrant
	}{
		{"no attempt yet", history(plain), plain, 0, First},
		{"refused", history(plain, Attempt{Verdict: Transient}), plain, 2, NotExecuted},
		{"refused for good", history(keyed, Attempt{Verdict: Semantic}), keyed, 2, ""},
		{"refused over doubt", history(plain, Attempt{}, Attempt{Verdict: Transient}), plain, 2, ""},
		{"the key's last moment", history(keyed, Attempt{}), keyed, 85, SameKey},
		{"a second later", history(keyed, Attempt{}), keyed, 86, ""},
		{"an unsent attempt does not age the key", history(keyed, Attempt{Verdict: Transient, NotSent: true}, Attempt{Began: at(1)}), keyed, 86, SameKey},
		{"a refused one does", history(keyed, Attempt{Verdict: Transient}, Attempt{Began: at(1)}), keyed, 86, ""},
		{"retention lengthened afterwards", history(keyed, Attempt{}), Terms{Retention: time.Hour}, 86, ""},
		{"doubt under another key", history(keyed, Attempt{Key: 1}), keyed, 2, ""},
		{"a read turned idempotent", history(Terms{Effect: Read}, Attempt{}), Terms{Effect: Idempotent}, 2, Repeatable},
		{"a second time on a lookup's word", history(bounded, Attempt{Cleared: ByLookup}, Attempt{OnLookup: true, Cleared: ByLookup}), bounded, 20, ""},
		{"fences are outside that bound", history(plain, Attempt{Cleared: ByFence}, Attempt{Cleared: ByFence}), plain, 2, NotExecuted},
	} {
		contract := Contract{Terms: c.present, Timeout: 5 * time.Second, Retry: Retry{Attempts: 4, Initial: time.Second, Max: time.Minute, AfterLookup: 1}}
		var got Warrant
		move := Next(Situation{Now: at(c.now), History: c.history, Contract: contract, Digest: digest})
		if move.Permit != nil {
			got = move.Permit.Warrant
		}
		if got != c.want || (got == "") != (move.Why != "") {
			t.Errorf("%s: got %q (%s), want %q", c.name, got, move.Why, c.want)
		}
	}
}

func TestDisproves(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name    string
		history *History
		finding Finding
		began   int
		want    bool
	}{
		{"at the settle time", history(bounded, Attempt{}), Absent, 11, false},
		{"past it", history(bounded, Attempt{}), Absent, 12, true},
		{"inconclusive past it", history(bounded, Attempt{}), Inconclusive, 12, false},
		{"at a lost executor's", history(bounded, Attempt{Lost: true}), Absent, 25, false},
		{"past a lost executor's", history(bounded, Attempt{Lost: true}), Absent, 26, true},
		{"no settle time", history(plain, Attempt{}), Absent, 9999, false},
		{"once pending", history(bounded, Attempt{Verdict: Pending}), Absent, 9999, false},
		{"a fence", history(plain, Attempt{}), Fenced, 2, true},
		{"failed, one attempt", history(plain, Attempt{}), FailedForGood, 2, true},
		{"failed, after one that was never sent", history(plain, Attempt{Verdict: Transient, NotSent: true}, Attempt{}), FailedForGood, 2, true},
		{"failed, after a transient refusal", history(bounded, Attempt{Verdict: Transient}, Attempt{}), FailedForGood, 11, false},
		{"failed, settled after a transient refusal", history(bounded, Attempt{Verdict: Transient}, Attempt{}), FailedForGood, 12, true},
		{"failed, before a fatal refusal", history(plain, Attempt{}, Attempt{Verdict: Fatal}), FailedForGood, 9999, false},
		{"failed, pending after a refusal", history(bounded, Attempt{Verdict: Transient}, Attempt{Verdict: Pending}), FailedForGood, 9999, false},
		{"failed, after a refusal under one live key", history(keyed, Attempt{Verdict: Transient}, Attempt{}), FailedForGood, 2, true},
		{"failed, after a refusal under another key", history(keyed, Attempt{Verdict: Transient, Key: 1}, Attempt{}), FailedForGood, 2, false},
		{"failed, one live key", history(keyed, Attempt{}, Attempt{}), FailedForGood, 89, true},
		{"failed, the key too old", history(keyed, Attempt{}, Attempt{}), FailedForGood, 90, false},
		{"failed, two attempts", history(bounded, Attempt{}, Attempt{}), FailedForGood, 11, false},
		{"failed, two settled attempts", history(bounded, Attempt{}, Attempt{}), FailedForGood, 12, true},
		{"failed, after one that was absent", history(bounded, Attempt{Cleared: ByLookup}, Attempt{}), FailedForGood, 2, true},
		{"failed, after one that was written off", history(bounded, Attempt{Cleared: ByOperator}, Attempt{}), FailedForGood, 2, false},
	} {
		q := Inquiry{Began: at(c.began), Attempts: len(c.history.Attempts), Terms: c.history.Attempts[0].Terms, Digest: digest}
		if got, why := c.history.Disproves(c.finding, q); got != c.want {
			t.Errorf("%s: got %t (%s)", c.name, got, why)
		}
		q.Attempts--
		if got, _ := c.history.Disproves(c.finding, q); got {
			t.Errorf("%s: a lookup from before the last attempt counts", c.name)
		}
	}
}

func TestAFailureOfPendingWork(t *testing.T) {
	t.Parallel()
	refused, taken := Attempt{Verdict: Transient}, Attempt{Verdict: Pending}
	lapsed := history(keyed, refused, taken)
	lapsed.Attempts[1].Deadline = at(9000)
	for _, c := range []struct {
		name       string
		history    *History
		sameRecord bool
		want       bool
	}{
		{"a refusal may have left the record", history(plain, refused, taken), false, false},
		{"the record is the work's own", history(plain, refused, taken), true, true},
		{"it may be that of an attempt that was written off", history(plain, Attempt{Cleared: ByOperator}, taken), true, false},
		{"no record was seen at work", history(plain, refused, Attempt{}), true, false},
		{"the key lived for both attempts", history(keyed, refused, taken), false, true},
		{"the key lapsed between them", lapsed, false, false},
	} {
		q := Inquiry{Began: at(9999), Attempts: 2, Terms: c.history.Attempts[0].Terms, Digest: digest, SameRecord: c.sameRecord}
		if got, why := c.history.Disproves(FailedForGood, q); got != c.want {
			t.Errorf("%s: got %t (%s)", c.name, got, why)
		}
	}
}

func TestCanStillLand(t *testing.T) {
	t.Parallel()
	won := Attempt{Verdict: Succeeded}
	for _, c := range []struct {
		name    string
		history *History
		now     int
		want    bool
	}{
		{"the only attempt was found", history(plain, Attempt{}), 2, false},
		{"a straggler with the same key", history(keyed, Attempt{}, won), 2, false},
		{"a straggler with none", history(Terms{Effect: Idempotent}, Attempt{}, won), 9999, true},
		{"before the settle time", history(bounded, Attempt{}, won), 11, true},
		{"past it", history(bounded, Attempt{}, won), 12, false},
	} {
		if got := c.history.CanStillLand(at(c.now), 0); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestDelayDoublesWithinItsBounds(t *testing.T) {
	t.Parallel()
	retry := Retry{Initial: time.Second, Max: time.Minute}
	for n, most := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 6: 32 * time.Second, 7: time.Minute, 1000: time.Minute} {
		seen := map[time.Duration]bool{}
		for seed := range uint64(50) {
			delay := retry.Delay(n, seed)
			seen[delay] = true
			if delay < most/2 || delay > most {
				t.Fatalf("after attempt %d the delay is %s, want half of %s or more, and no more than all", n, delay, most)
			}
		}
		if len(seen) == 1 {
			t.Errorf("after attempt %d there is no jitter", n)
		}
	}
}
