package dedupe_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/migrations"
)

func TestMain(m *testing.M) { teststack.Main(m) }

// A store is a migrated schema of one test's own.
type store struct {
	dedupe.ClaimTable
	dedupe.MarkTable
	t      *testing.T
	pool   *pgxpool.Pool
	schema string
}

func newStore(t *testing.T) store {
	t.Helper()
	stack := teststack.Shared(t)
	s := store{dedupe.NewClaimTable(stack.Namespace), dedupe.NewMarkTable(stack.Namespace), t, stack.Pool(t), stack.Namespace}
	if _, err := migrations.Apply(t.Context(), s.pool, s.schema); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s store) try(queue func(*pgx.Batch)) error {
	b := &pgx.Batch{}
	queue(b)
	return s.pool.SendBatch(s.t.Context(), b).Close()
}

func (s store) do(queue func(*pgx.Batch)) {
	s.t.Helper()
	if err := s.try(queue); err != nil {
		s.t.Fatal(err)
	}
}

func (s store) wantClaims(ids []string, want ...dedupe.Claim) {
	s.t.Helper()
	var got []dedupe.Claim
	s.do(func(b *pgx.Batch) { s.Load(b, ids, func(c dedupe.Claim) { got = append(got, c) }) })
	byID := func(a, b dedupe.Claim) int { return strings.Compare(a.ID, b.ID) }
	slices.SortFunc(got, byID)
	slices.SortFunc(want, byID)
	if !reflect.DeepEqual(got, want) {
		s.t.Errorf("the claims are %+v, want %+v", got, want)
	}
}

// most is how many holders of a mark the tests load.
const most = 8

func (s store) wantHolders(marks []dedupe.Mark, want ...dedupe.Holder) {
	s.t.Helper()
	var got []dedupe.Holder
	s.do(func(b *pgx.Batch) {
		s.LoadNewest(b, marks, nil, most, func(h dedupe.Holder) { got = append(got, h) }, func(dedupe.Mark) {})
	})
	if !slices.Equal(got, want) {
		s.t.Errorf("the holders are %+v, want %+v", got, want)
	}
}

func TestClaimsComeBackAsWritten(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	odd := dedupe.Claim{ID: `é'"{a,b}\ NULL`, Agent: "bot", Run: "r", Tool: "refund", Fingerprint: ofValue(t, "1")}
	lower := dedupe.Claim{ID: "p", Agent: "bot", Fingerprint: ofValue(t, "2")}
	upper := dedupe.Claim{ID: "P", Agent: "other", Fingerprint: ofValue(t, "3")}
	s.do(func(b *pgx.Batch) { s.Take(b, []dedupe.Claim{odd, lower, upper}) })
	s.wantClaims([]string{odd.ID, "p", "p", "absent"}, odd, lower)

	upper.FinalState, upper.Summary = "succeeded", []byte(`{"attempts":2}`)
	s.do(func(b *pgx.Batch) { s.SetFinalStates(b, []dedupe.Claim{upper}) })
	s.wantClaims([]string{"P"}, upper)
	newStore(t).wantClaims([]string{"P"})
}

func TestOfRivalsForAnIDOneWinsAndTheRestWriteNothing(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	const rivals = 8
	type outcome struct {
		claims []dedupe.Claim
		err    error
	}
	outcomes, ids := make(chan outcome, rivals), []string{"contested"}
	for i := range rivals {
		agent := fmt.Sprint("agent", i)
		ids = append(ids, agent)
		claims := []dedupe.Claim{{ID: agent, Agent: agent}, {ID: "contested", Agent: agent}}
		go func() { outcomes <- outcome{claims, s.try(func(b *pgx.Batch) { s.Take(b, claims) })} }()
	}
	var won []dedupe.Claim
	for range rivals {
		if o := <-outcomes; o.err == nil {
			won = append(won, o.claims...)
		} else if refusal, ok := errors.AsType[*pgconn.PgError](o.err); !ok || refusal.Code != pgerrcode.UniqueViolation {
			t.Errorf("got %v, want a unique violation", o.err)
		}
	}
	if len(won) != 2 {
		t.Errorf("these were taken: %+v", won)
	}
	s.wantClaims(ids, won...)
}

var since = time.Date(2020, 1, 2, 3, 4, 5, 6000, time.UTC)

func TestAHoldLastsUntilItLapsesOrIsReleased(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	marks := []dedupe.Mark{dedupe.NewMark("a"), dedupe.NewMark("b")}
	older := dedupe.Holder{Mark: marks[0], Intent: "z", Since: since}
	newer := dedupe.Holder{Mark: marks[0], Intent: "y", Since: since.Add(time.Microsecond), Until: since.AddDate(500, 0, 0)}
	other := dedupe.Holder{Mark: marks[1], Intent: "z", Since: since}
	s.do(func(b *pgx.Batch) { s.Hold(b, []dedupe.Holder{older, newer, other}) })
	s.wantHolders(marks, newer, older, other)
	s.wantHolders(marks[1:], other)

	newer.Until = since.Add(time.Hour)
	s.do(func(b *pgx.Batch) { s.Hold(b, []dedupe.Holder{newer}) })
	s.wantHolders(marks, older, other)

	newer.Until = time.Time{}
	s.do(func(b *pgx.Batch) {
		s.Hold(b, []dedupe.Holder{newer})
		s.Release(b, []dedupe.Holder{older, {Mark: marks[1], Intent: "never held", Since: since}})
	})
	s.wantHolders(marks, newer, other)
}

func TestALapsedHoldIsLoadedAsOfATimeAtWhichItHeld(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	until := since.Add(time.Hour)
	lapsed := func(name string) dedupe.Holder {
		return dedupe.Holder{Mark: dedupe.NewMark(name), Intent: name, Since: since, Until: until}
	}
	lasting := dedupe.Holder{Mark: dedupe.NewMark("asked about the future"), Intent: "lasting", Since: since, Until: since.AddDate(500, 0, 0)}
	holders := []dedupe.Holder{lapsed("no time"), lapsed("just before"), lapsed("as it lapsed"), lapsed("before it began"), lasting}
	asOf := []time.Time{{}, until.Add(-time.Microsecond), until, since.Add(-time.Hour), since.AddDate(600, 0, 0)}
	var marks []dedupe.Mark
	for _, h := range holders {
		marks = append(marks, h.Mark)
	}
	s.do(func(b *pgx.Batch) { s.Add(b, holders) })

	var got []string
	s.do(func(b *pgx.Batch) {
		s.LoadNewest(b, marks, asOf, most, func(h dedupe.Holder) { got = append(got, h.Intent) }, func(dedupe.Mark) {})
	})
	if want := []string{"just before", "before it began", "lasting"}; !slices.Equal(got, want) {
		t.Errorf("the holders are %q, want %q", got, want)
	}
}

func TestOnlyTheNewestOrOldestHoldersOfEachMarkAreLoaded(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	crowded, lone := dedupe.NewMark("crowded"), dedupe.Holder{Mark: dedupe.NewMark("lone"), Intent: "a", Since: since}
	var holders []dedupe.Holder
	for i := most + 5; i > 0; i-- { // in pairs of one time, which their ids order
		holders = append(holders, dedupe.Holder{Mark: crowded, Intent: fmt.Sprintf("%03d", i), Since: since.Add(time.Duration(i/2) * time.Second)})
	}
	lapsed := dedupe.Holder{Mark: crowded, Intent: "lapsed", Since: since.Add(time.Hour), Until: since.Add(2 * time.Hour)}
	s.do(func(b *pgx.Batch) { s.Add(b, append([]dedupe.Holder{lone, lapsed}, holders...)) })
	s.wantHolders([]dedupe.Mark{crowded, lone.Mark}, append(holders[:most:most], lone)...)

	var oldest []string
	s.do(func(b *pgx.Batch) {
		s.LoadOldest(b, []dedupe.Mark{crowded}, 3, func(h dedupe.Holder) { oldest = append(oldest, h.Intent) })
	})
	if !slices.Equal(oldest, []string{"001", "002", "003"}) {
		t.Errorf("the oldest are %q", oldest)
	}
}

func TestNothingToDoQueuesNothing(t *testing.T) {
	t.Parallel()
	claims, marks, b := dedupe.NewClaimTable("semel"), dedupe.NewMarkTable("semel"), &pgx.Batch{}
	claims.Take(b, nil)
	claims.Load(b, nil, nil)
	claims.SetFinalStates(b, nil)
	marks.Add(b, nil)
	marks.Hold(b, nil)
	marks.Release(b, nil)
	marks.LoadNewest(b, nil, nil, most, nil, nil)
	if b.Len() != 0 {
		t.Errorf("%d statements were queued", b.Len())
	}
}

func TestMovingLapsedHoldsChangesNoAnswer(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	mark := dedupe.NewMark("key")
	var holders []dedupe.Holder
	for i := range 20 { // The first, which is the oldest, never lapses.
		at := since.Add(time.Duration(i) * time.Hour)
		holders = append(holders, dedupe.Holder{Mark: mark, Intent: fmt.Sprint(i), Since: at, Until: at.Add(time.Minute)})
	}
	holders[0].Until = time.Time{}
	s.do(func(b *pgx.Batch) { s.Add(b, holders) })
	var crowded []dedupe.Mark
	want := func(asOf time.Time, ids string) {
		t.Helper()
		var got []string
		s.do(func(b *pgx.Batch) {
			s.LoadNewest(b, []dedupe.Mark{mark}, []time.Time{asOf}, 4,
				func(h dedupe.Holder) { got = append(got, h.Intent) }, func(m dedupe.Mark) { crowded = append(crowded, m) })
		})
		if strings.Join(got, " ") != ids {
			t.Errorf("as of %v the holders are %q, want %s", asOf, got, ids)
		}
	}
	for range 2 {
		want(time.Time{}, "0")
		want(holders[18].Since, "19 18 0")
		want(since, "19 18 17 16")
		s.do(func(b *pgx.Batch) { s.MoveLapsed(b, crowded) })
	}
	if !slices.Equal(crowded, []dedupe.Mark{mark, mark}) {
		t.Errorf("%d searches found the mark crowded, want the 2 that passed over its lapsed holds before they were moved", len(crowded))
	}
	holders[17].Until = time.Time{}
	s.do(func(b *pgx.Batch) {
		s.Release(b, holders[19:])
		s.Hold(b, holders[17:18])
	})
	want(holders[18].Since, "18 17 0")
}
