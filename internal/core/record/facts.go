package record

import (
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
)

// packedForm is the first byte of stored facts. What every intent has, its
// attempts and its marks, follows in binary: as JSON they were a fifth of all
// that PostgreSQL logged. Any other facts follow as a JSON object, and that is
// where a new one goes, since older executors must still read the record.
const packedForm = 1

const (
	onLookupBit = 1 << iota
	lostBit
	answeredBit
	notSentBit
	busyBit
	ownTroubleBit
)

var errPacked = errors.New("its facts are cut short, or in a form that this version does not know")

// jsonFacts are the facts that are stored as JSON.
type jsonFacts struct {
	Facts
	// Skews has each attempt's two skews, unless all are 0. An executor that
	// goes by one clock may drop the list, or add an attempt that it does not cover.
	Skews [][2]classifier.Skew `json:"skews,omitempty"`
}

func skewsOf(attempts []classifier.Attempt) (skews [][2]classifier.Skew) {
	if !slices.ContainsFunc(attempts, func(a classifier.Attempt) bool { return a.BeganSkew != 0 || a.EndedSkew != 0 }) {
		return nil
	}
	for _, a := range attempts {
		skews = append(skews, [2]classifier.Skew{a.BeganSkew, a.EndedSkew})
	}
	return skews
}

// Pack gives the form in which facts are stored.
func (f *Facts) Pack() ([]byte, error) {
	b := append(make([]byte, 0, 64+96*len(f.Attempts)), packedForm)
	b = binary.AppendVarint(b, int64(len(f.Attempts)))
	for i := range f.Attempts {
		b = packAttempt(b, &f.Attempts[i])
	}
	b = binary.AppendVarint(b, int64(len(f.Marks)))
	for _, mark := range f.Marks {
		b = append(b, mark[:]...)
	}
	b = binary.AppendVarint(b, int64(f.TwinFor))
	b = packTime(b, f.TwinUntil)

	rest := jsonFacts{*f, skewsOf(f.Attempts)}
	rest.Attempts, rest.Marks, rest.TwinFor, rest.TwinUntil = nil, nil, 0, time.Time{}
	if reflect.ValueOf(&rest).Elem().IsZero() {
		return b, nil
	}
	more, err := encodeWith(new(rest), f.unknown) // Only this copy goes to the heap, and most intents need none.
	return append(b, more...), err
}

func packAttempt(b []byte, a *classifier.Attempt) []byte {
	b = append(b, bit(a.OnLookup, onLookupBit)|bit(a.Lost, lostBit)|bit(a.Answered, answeredBit)|bit(a.NotSent, notSentBit)|bit(a.Busy, busyBit)|bit(a.OwnTrouble, ownTroubleBit), byte(a.Verdict))
	b = append(binary.BigEndian.AppendUint64(b, a.Token), a.Digest[:]...)
	for _, text := range [...]string{string(a.Warrant), string(a.Effect), string(a.Cleared)} {
		b = append(binary.AppendVarint(b, int64(len(text))), text...)
	}
	for _, n := range [...]int64{int64(a.Key), int64(a.Retention), int64(a.SettlesWithin), int64(a.RetryAfter)} {
		b = binary.AppendVarint(b, n)
	}
	return packTime(packTime(packTime(b, a.Began), a.Deadline), a.Ended)
}

func bit(set bool, value byte) byte {
	if set {
		return value
	}
	return 0
}

func packTime(b []byte, at time.Time) []byte {
	return binary.AppendVarint(binary.AppendVarint(b, at.Unix()), int64(at.Nanosecond()))
}

// Unpack reads what [Facts.Pack] gave, and keeps the keys that it does not know. It does not hold on to data.
func (f *Facts) Unpack(data []byte) (err error) {
	r := &unpacker{data: data}
	if r.take(1)[0] != packedForm {
		return errPacked
	}
	var attempts []classifier.Attempt
	for range r.count() {
		attempts = append(attempts, r.attempt())
	}
	var marks []dedupe.Mark
	for range r.count() {
		marks = append(marks, dedupe.Mark(r.take(len(dedupe.Mark{}))))
	}
	twinFor := time.Duration(r.number())
	twinUntil := r.time()
	if r.short {
		return errPacked
	}
	if len(r.data) > 0 {
		var rest jsonFacts
		rest.unknown, err = decodeKeeping(r.data, &rest)
		*f = rest.Facts
		for i := range min(len(attempts), len(rest.Skews)) {
			attempts[i].BeganSkew, attempts[i].EndedSkew = rest.Skews[i][0], rest.Skews[i][1]
		}
	}
	f.Attempts, f.Marks, f.TwinFor, f.TwinUntil = attempts, marks, twinFor, twinUntil
	return err
}

// An unpacker gives zeros once its data has run out.
type unpacker struct {
	data  []byte
	short bool
}

func (r *unpacker) take(n int) (taken []byte) {
	if n > len(r.data) {
		r.data, r.short = nil, true
		return make([]byte, n)
	}
	taken, r.data = r.data[:n], r.data[n:]
	return taken
}

func (r *unpacker) number() int64 {
	n, size := binary.Varint(r.data)
	if size <= 0 {
		r.data, r.short = nil, true
		return 0
	}
	r.data = r.data[size:]
	return n
}

// count is a number of things that follow, each of a byte at least.
func (r *unpacker) count() int {
	n := r.number()
	if n < 0 || n > int64(len(r.data)) {
		r.data, r.short = nil, true
		return 0
	}
	return int(n)
}

func (r *unpacker) text() string { return string(r.take(r.count())) }

func (r *unpacker) time() time.Time { return time.Unix(r.number(), r.number()).UTC() }

func (r *unpacker) attempt() (a classifier.Attempt) {
	head := r.take(2)
	a.OnLookup, a.Lost, a.Answered, a.NotSent = head[0]&onLookupBit != 0, head[0]&lostBit != 0, head[0]&answeredBit != 0, head[0]&notSentBit != 0
	a.Busy, a.OwnTrouble = head[0]&busyBit != 0, head[0]&ownTroubleBit != 0
	a.Verdict, a.Token, a.Digest = classifier.Verdict(head[1]), binary.BigEndian.Uint64(r.take(8)), classifier.Digest(r.take(len(a.Digest)))
	a.Warrant, a.Effect, a.Cleared = classifier.Warrant(r.text()), classifier.Effect(r.text()), classifier.Proof(r.text())
	a.Key, a.Retention, a.SettlesWithin, a.RetryAfter = int(r.number()), time.Duration(r.number()), time.Duration(r.number()), time.Duration(r.number())
	a.Began, a.Deadline, a.Ended = r.time(), r.time(), r.time()
	return a
}
