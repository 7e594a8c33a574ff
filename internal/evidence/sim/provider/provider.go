// Package provider is the far side of a simulation: it takes requests, fails
// in the way that it is told to, and keeps true books.
//
// It is exactly as good as each sender has declared, and no better. A key is
// forgotten the moment its retention ends, and a lookup may lag until the last
// moment of settles_within. Times are counted from the start of the run.
package provider

import (
	"math"
	"net/http"
	"strconv"
	"time"
)

// Never is the time of what has not happened.
const Never = time.Duration(math.MaxInt64)

// A Request is what reaches the provider, with the terms under which it was sent.
type Request struct {
	Intent  string
	Attempt int
	// Account is whose credentials it carries. Keys and lookups do not carry over between accounts.
	Account int
	// Key is honored for Retention, if that is set.
	Key       string
	Retention time.Duration
	// Settles bounds how long after the request's end a lookup can miss it, if it is set.
	Settles time.Duration
	// Deadline is when its sender stops waiting.
	Deadline time.Duration
	// Read says that it has no effect.
	Read bool
}

// A Reply is what a sender hears. With no Status, that is nothing until its deadline, unless it is Unsent.
type Reply struct {
	Status     int
	Unsent     bool
	RetryAfter time.Duration
	// Record is the provider's name for the work, if it gives one.
	Record string
}

// A Record is work that the provider took on.
type Record struct {
	Request
	ID string
	// Taken is when it arrived, Done when it took effect or failed, and Shown when lookups begin to see it.
	Taken, Done, Shown time.Duration
	// Whole is when all of its effect was in place. That is later than Done for a partial batch.
	Whole time.Duration
	// Fails says that it has no effect, and Queued that the provider calls it pending until it is done.
	Fails, Queued bool

	// Announced says that its event has been sent, and Delivered is when Semel first took that.
	Announced bool
	Delivered time.Duration

	renamed, unlisted bool
}

// A Provider is its books. The zero value has none.
type Provider struct {
	// Mended says that lookups no longer use a renamed field.
	Mended bool

	books map[string][]*Record
	count int
}

// Send delivers a request now.
func (p *Provider) Send(now time.Duration, r Request, f Fault) Reply {
	if reply, stopped := f.before(); stopped {
		if f.Fails && (f.Mode == RateLimit || f.Mode == Unauthorized) && !r.Read && r.Retention == 0 {
			p.take(now, r, f)
		}
		return reply
	}
	if r.Read {
		return f.after(Reply{Status: http.StatusOK})
	}
	record := p.take(now, r, f)
	if f.Mode == DuplicateDelivery {
		record = p.take(now, r, f)
	}
	switch working := now < record.Done; {
	case working && record.Queued:
		return f.after(Reply{Status: http.StatusAccepted, Record: record.ID})
	case working:
		return f.after(Reply{Status: http.StatusConflict})
	case record.Fails:
		return f.after(Reply{Status: http.StatusPaymentRequired})
	}
	return f.after(Reply{Status: http.StatusOK, Record: record.ID})
}

// take starts work on a request, unless its key already has some. Then it finishes what a partial batch left.
func (p *Provider) take(now time.Duration, r Request, f Fault) *Record {
	for _, old := range p.books[r.Intent] {
		if r.Retention > 0 && old.Key == r.Key && old.Account == r.Account && now < old.Taken+old.Retention {
			old.Finish(now)
			return old
		}
	}
	p.count++
	record := &Record{Request: r, ID: "rec_" + strconv.Itoa(p.count), Taken: now, Done: now, Delivered: Never,
		Fails: f.Fails, Queued: f.Mode == Queued, renamed: f.Mode == RenamedField}
	ended, settled := now, Never
	if f.silent() {
		ended = max(now, r.Deadline)
	}
	if r.Settles > 0 {
		settled = ended + r.Settles
	}
	if f.Mode == LateFixed || f.Mode == LateTail {
		record.Done = min(ended+f.Delay, settled)
	}
	record.Shown = min(record.Done+f.Lag, settled)
	if record.Queued {
		record.Done += f.Delay
	}
	if record.Whole = record.Done; f.Fails || f.Mode == PartialBatch {
		record.Whole = Never
	}
	if p.books == nil {
		p.books = map[string][]*Record{}
	}
	p.books[r.Intent] = append(p.books[r.Intent], record)
	return record
}

// Finish makes the rest of a partial batch's effect.
func (r *Record) Finish(now time.Duration) {
	if !r.Fails && r.Whole == Never {
		r.Whole = now
	}
}

// Books is all the work that an intent has caused, whatever lookups show.
func (p *Provider) Books(intent string) []*Record { return p.books[intent] }

// Unlist drops an intent's queued work from lookups until it is done.
func (p *Provider) Unlist(intent string) {
	for _, r := range p.books[intent] {
		r.unlisted = true
	}
}

// A Sight is what a lookup shows. Of several records it shows the greatest.
type Sight uint8

// The sights.
const (
	Nothing Sight = iota
	Failure
	Part
	Working
	Unreadable
	Effect
)

func (s Sight) String() string {
	return [...]string{"nothing", "a failure", "part of the effect", "work in progress", "a renamed field", "the effect"}[s]
}

// Lookup shows what an account can see of an intent's work now.
func (p *Provider) Lookup(now time.Duration, intent string, account int) (best Sight, record string) {
	for _, r := range p.books[intent] {
		sight := Effect
		switch {
		case r.Account != account, now < r.Shown, now < r.Done && r.unlisted:
			continue
		case r.renamed && !p.Mended:
			sight = Unreadable
		case now < r.Done:
			sight = Working
		case r.Fails:
			sight = Failure
		case now < r.Whole:
			sight = Part
		}
		if sight > best {
			best, record = sight, r.ID
		}
	}
	return best, record
}
