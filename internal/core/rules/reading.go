package rules

import (
	"time"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
)

// ReadingFor is how long a [Reading] keeps an attempt from counting as lost.
const ReadingFor = 15 * time.Second

// Reading says that an attempt's deadline has passed, and that its executor is still there, with a reply
// that has had to wait for memory. It only puts off the doubt, so it can never warrant a call.
type Reading struct{ Job *Job }

// Keys implements [Command].
func (r Reading) Keys(*catalog.Catalog) []record.Key {
	return append(inQuestionKeys(r.Job.intent), intentKey(r.Job.Call.ID))
}

func (r Reading) step(t *tx) error {
	it := t.intent(r.Job.Call.ID)
	if it == nil || it.State.Final() || !it.Running() || it.LastAttempt().Token != r.Job.Token {
		return nil
	}
	it = t.edit(it)
	// An overdue intent is found by its CheckAt, which now moves on. So its twins must find it by its marks.
	it.Questioned = true
	it.ReadingUntil = t.now.Add(ReadingFor)
	t.advance(it)
	return nil
}
