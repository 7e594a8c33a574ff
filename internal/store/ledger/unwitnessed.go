package ledger

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/core/record"
)

// A commit is seen by others before the witness has it, and its executor may die in between. So each commit
// leaves a row in the table unwitnessed. Whoever relies on such a commit copies it, and so does a sweep.

// maxUnwitnessed is how many rows are read. With that many, any record may be one that the witness lacks.
const maxUnwitnessed = 256

var selectUnwitnessed = `SELECT id, token, at, through, commands, acted_on, statement_timestamp() - at
	FROM {schema}.unwitnessed ORDER BY id LIMIT ` + strconv.Itoa(maxUnwitnessed)

const (
	upsertUnwitnessed = `INSERT INTO {schema}.unwitnessed (id, token, at, through, commands, acted_on, keys) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (id) DO UPDATE SET token = $2, at = $3, through = $4, commands = $5, acted_on = $6, keys = $7`
	// recordGap stands for commits that were acted on without the witness, and whose own rows the database may have lost.
	recordGap = `INSERT INTO {schema}.unwitnessed (id, token, at, through, commands, acted_on, keys) VALUES (0, $1, now(), 0, 0, true, '')
		ON CONFLICT (id) DO NOTHING`
	selectUnwitnessedKeys = `SELECT keys FROM {schema}.unwitnessed WHERE id = ANY($1::bigint[])`
	deleteUnwitnessed     = `DELETE FROM {schema}.unwitnessed WHERE id = ANY(ARRAY(
		SELECT id FROM {schema}.unwitnessed WHERE id = ANY($1::bigint[]) AND token = ANY($2::bigint[]) FOR UPDATE SKIP LOCKED))`
)

// An unwitnessedCommit is a row of the table unwitnessed, less its keys.
type unwitnessedCommit struct {
	RowID, Token int64
	At           time.Time
	Through      uint64
	Commands     int
	ActedOn      bool
	Age          time.Duration
}

type unwitnessedCommits []unwitnessedCommit

func (l *Ledger) queueUnwitnessed(b *pgx.Batch, into *unwitnessedCommits) {
	b.Queue(l.sql(selectUnwitnessed)).Query(func(rows pgx.Rows) error {
		var c unwitnessedCommit
		_, err := pgx.ForEachRow(rows, []any{&c.RowID, &c.Token, &c.At, &c.Through, &c.Commands, &c.ActedOn, &c.Age}, func() error {
			*into = append(*into, c)
			return nil
		})
		return err
	})
}

// mayHaveWritten reports whether one of the commits may have written a record at a time. Each step of a batch has its own microsecond.
func (commits unwitnessedCommits) mayHaveWritten(at time.Time) bool {
	return len(commits) == maxUnwitnessed || slices.ContainsFunc(commits, func(c unwitnessedCommit) bool {
		return !at.Before(c.At) && at.Before(c.At.Add(time.Duration(c.Commands)*time.Microsecond))
	})
}

func (commits unwitnessedCommits) countActedOn() (n int) {
	for _, c := range commits {
		if c.ActedOn {
			n++
		}
	}
	return n
}

// firstPlace is the earliest place of the stream that may hold a copy of one of the commits, or latest if that is earlier.
func (commits unwitnessedCommits) firstPlace(latest uint64) uint64 {
	first := latest
	for _, c := range commits {
		first = min(first, c.Through+1)
	}
	return first
}

// without removes, in place, the commits that have these tokens.
func (commits unwitnessedCommits) without(tokens []int64) unwitnessedCommits {
	return slices.DeleteFunc(commits, func(c unwitnessedCommit) bool { return slices.Contains(tokens, c.Token) })
}

// packKeys gives the stored form of the keys that load what a commit has changed.
func packKeys(c *record.Commit) []byte {
	var packed []byte
	add := func(kind record.KeyKind, name string) {
		packed = append(append(append(packed, byte(kind)), name...), 0)
	}
	for _, it := range c.Intents.All() {
		add(record.IntentKey, it.ID)
	}
	for _, p := range c.Plans.All() {
		add(record.FamilyKey, p.ID)
	}
	for _, cs := range c.Cases.All() {
		add(record.CaseKey, cs.ID)
	}
	for _, f := range c.Flows.All() {
		add(record.FlowKey, f.Tool)
	}
	for _, a := range c.Agents.All() {
		add(record.AgentKey, a.Name)
	}
	for _, e := range c.EarlyEvents.All() {
		add(record.ReferenceKey, e.Key().Name)
	}
	for _, a := range c.Acts.All() {
		add(record.ActKey, a.ID)
	}
	return packed
}

func unpackKeys(packed []byte) (keys []record.Key) {
	for key := range strings.FieldsFuncSeq(string(packed), func(r rune) bool { return r == 0 }) {
		keys = append(keys, record.KeyKind(key[0]).Of(key[1:]))
	}
	return keys
}

// ownRows are the rows of the table unwitnessed that this executor writes.
type ownRows struct {
	mu   sync.Mutex
	free []int64
	// witnessed has, for each row, the token of its last commit that the witness is known to have.
	witnessed map[int64]int64
}

func (s *ownRows) take() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.free) == 0 {
		return rand.Int64()
	}
	id := s.free[len(s.free)-1]
	s.free = s.free[:len(s.free)-1]
	return id
}

// giveBack frees a row if the witness has its commit. Otherwise it is left for the sweep.
func (s *ownRows) giveBack(id, token int64, witnessed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !witnessed {
		delete(s.witnessed, id)
		return
	}
	if s.witnessed == nil {
		s.witnessed = map[int64]int64{}
	}
	s.witnessed[id] = token
	s.free = append(s.free, id)
}

func (s *ownRows) isWitnessed(c unwitnessedCommit) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.witnessed[c.RowID] == c.Token
}

// stillUnwitnessed leaves out the commits that this executor knows the witness to have.
func (s *ownRows) stillUnwitnessed(commits unwitnessedCommits) unwitnessedCommits {
	if len(commits) == maxUnwitnessed {
		return commits
	}
	return slices.DeleteFunc(commits, s.isWitnessed)
}
