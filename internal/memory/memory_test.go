package memory

import (
	"bytes"
	"context"
	"encoding/json"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
)

const (
	mib = 1 << 20
	// size gives Replies and Answers 4 MiB each, and Calls 8 MiB.
	size = 32 * mib
)

func wantUsage(t *testing.T, b *Budget, use Use, held, waiting int) {
	t.Helper()
	gotHeld, gotWaiting := b.Usage(use)
	must.DeepEqual(t, []int{gotHeld, gotWaiting}, []int{held, waiting})
}

func TestAnOwnerLeavesRoomForOthers(t *testing.T) {
	b := New(size)
	try := func(owner string, bytes int) bool { return b.Open(t.Context(), owner).Try(Answers, bytes) }
	must.DeepEqual(t, []bool{try("a", 2*mib), try("a", mib+1), try("a", mib), try("b", mib+1), try("b", mib)}, []bool{true, false, true, false, true})
	must.DeepEqual(t, []bool{try("c", Small+1), try("c", Small)}, []bool{false, true})
	wantUsage(t, b, Answers, 4*mib, 0)
}

func TestWhatIsLargerThanItsShareRunsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(size)
		first, large, gone := b.Open(t.Context(), "a"), b.Open(t.Context(), "b"), b.Open(t.Context(), "c")
		first.WaitOut(Replies, mib)
		go large.WaitOut(Replies, 9*mib)
		synctest.Wait()
		soon, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		must.Equal(t, "a claim behind it", gone.Wait(soon, Replies, mib), context.DeadlineExceeded)
		wantUsage(t, b, Replies, mib, 1)
		must.DeepEqual(t, []bool{b.Crowded("a"), b.Crowded("b")}, []bool{false, true})
		first.Close()
		wantUsage(t, b, Replies, 9*mib, 0)
		large.Close()
		wantUsage(t, b, Replies, 0, 0)
	})
}

func TestArgumentsCrowdOnlyTheirOwnTool(t *testing.T) {
	b := New(size)
	calls := b.Open(t.Context(), "a")
	calls.Set(Calls, 6*mib-Small)
	must.Equal(t, "just within", b.Crowded("a"), false)
	calls.Set(Calls, 6*mib-Small+1)
	must.DeepEqual(t, []bool{b.Crowded("a"), b.Crowded("b")}, []bool{true, false})
}

func TestBodiesAreReadWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, text := New(size), bytes.Repeat([]byte("0123456789"), mib/10)
		var readers sync.WaitGroup
		for range 40 {
			readers.Go(func() {
				account := b.Open(t.Context(), "a")
				defer account.Close()
				body := Body{Reader: bytes.NewReader(text), Account: account, Use: Replies, Most: 2 * mib, Copies: 1}
				if got, err := body.ReadAll(); err != nil || !bytes.Equal(got, text) {
					t.Errorf("read %d bytes, and %v", len(got), err)
				}
				arriving, _ := b.Usage(Arriving)
				replies, _ := b.Usage(Replies)
				if held := arriving + replies; held < len(text) || held > 6*mib {
					t.Errorf("%d bytes are held", held)
				}
				time.Sleep(time.Second)
			})
		}
		readers.Wait()
		must.Equal(t, "anything is held", b.inUse.Load(), false)
	})
}

func TestACallGetsBackTheTimeThatItWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began, cut := New(size), time.Now(), make(chan time.Time)
		hog, call := b.Open(t.Context(), "a"), b.Open(t.Context(), "b")
		hog.WaitOut(Replies, 4*mib)
		ctx, cancel := context.WithTimeout(call, 10*time.Second)
		defer cancel()
		CutWhenDone(ctx, func() { cut <- time.Now() })
		time.AfterFunc(time.Minute, hog.Close)
		call.WaitOut(Replies, mib)
		must.Equal(t, "the call's time", (<-cut).Sub(began), 70*time.Second)
	})
}

func TestSmallWorkAllocatesNothing(t *testing.T) {
	a := New(size).Open(t.Context(), "a")
	must.Equal(t, "allocations", testing.AllocsPerRun(10, func() {
		From(a).WaitOut(Decoding, Small)
		a.Release(Decoding, Answers)
		a.Close()
	}), 0)
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestDecodedIsNoLessThanTheTruth(t *testing.T) {
	for _, item := range []string{`0`, `{}`, `[]`, `[[[0]]]`, `"a"`, `{"":{"":{"":0}}}`, `{"id":12,"s":"ok"}`, `{"a":1,"b":1,"c":1,"d":1,"e":1,"f":1,"g":1,"h":1,"i":1}`} {
		text := json.RawMessage(`{"list":[` + strings.Repeat(item+",", 10_000) + `0]}`)
		args, before := intent.NewArgs(text), liveBytes()
		value := args.Value()
		if took := liveBytes() - before; took > Decoded(text) {
			t.Errorf("%s: it takes %d bytes, and is counted as %d", item, took, Decoded(text))
		}
		runtime.KeepAlive(value)
		if kept := liveBytes() - before; kept > Small {
			t.Errorf("%s: the arguments keep %d bytes decoded", item, kept)
		}
		runtime.KeepAlive(args)
	}
}
