package query

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
)

// A DeadFilter selects dead letters, or intents in doubt. All that is set must hold.
type DeadFilter struct {
	Tool, Agent string
	Code        intent.Code
	// Since is the earliest time of recording, and Until the first that is too late.
	Since, Until time.Time
	// Within are the only tools that may be listed. Nil is all of them, and the unreadable messages too.
	Within []string
}

// Check refuses a filter that nothing could match.
func (f DeadFilter) Check() error {
	if f.Code != "" {
		if err := oneOf("dead letter's code", f.Code, intent.CodeExhausted, intent.CodeFatal, intent.CodeUnreadable); err != nil {
			return err
		}
	}
	return checkNames("tool", f.Tool, "agent", f.Agent)
}

// Matches reports whether the filter selects a candidate.
func (f DeadFilter) Matches(c Candidate) bool {
	return (f.Tool == "" || f.Tool == c.Tool) && (f.Agent == "" || f.Agent == c.Agent) && (f.Code == "" || f.Code == c.Code) &&
		!c.At.Before(f.Since) && (f.Until.IsZero() || c.At.Before(f.Until))
}

// A Candidate is an intent or an unreadable message on which a bulk action may act.
type Candidate struct {
	intent.DeadLetter
	// State is empty for an unreadable message.
	State    intent.State
	Imported bool
}

// Unreadable reports whether it is a message and not an intent.
func (c Candidate) Unreadable() bool { return c.State == "" }

// Position is its place in the order of recording.
func (c Candidate) Position() Position { return Position{c.At, c.ID} }

const (
	intentCandidates = `SELECT created_at AS at, id, agent, tool, state, code, '' AS reason, facts FROM {schema}.intents WHERE `
	letterCandidates = `SELECT received_at AS at, id, agent, '' AS tool, '' AS state, 'unreadable' AS code, reason, NULL::bytea AS facts
		FROM {schema}.dead_letters WHERE closed_at IS NULL`
)

func scanCandidate(row pgx.CollectableRow) (c Candidate, err error) {
	var facts []byte
	if err := row.Scan(&c.At, &c.ID, &c.Agent, &c.Tool, &c.State, &c.Code, &c.Reason, &facts); err != nil {
		return c, err
	}
	if c.At = c.At.UTC(); c.Unreadable() {
		return c, nil
	}
	it, err := unpack(c.ID, facts)
	if c.Imported = it.Imported(); it.Error != nil {
		c.Reason = it.Error.Message
	}
	return c, err
}

// Candidates finds the intents that an action may act on, oldest first. With the dead ones come the unreadable messages.
func (r *Reader) Candidates(ctx context.Context, action intent.Action, f DeadFilter, after Position, most int) ([]Candidate, error) {
	states := []intent.State{intent.Dead}
	switch action {
	case intent.Recover:
		states = []intent.State{intent.Unknown, intent.Pending}
	case intent.Cancel:
		states = slices.DeleteFunc(intent.States(), intent.State.Final)
	default:
	}
	var p params
	var parts []string
	oldest := " ORDER BY at, id LIMIT " + p.add(most)
	for _, state := range states {
		sql := intentCandidates + "state = " + p.add(state) + p.equal("tool", f.Tool) + p.equal("agent", f.Agent) + p.equal("code", string(f.Code)) +
			p.within(f.Within) + p.between("created_at", f.Since, f.Until) + p.past("created_at", ">", after)
		if state != intent.Running {
			sql += notRunning(f.Tool + f.Agent + strings.Join(f.Within, ""))
		}
		if f.Code == intent.CodeUnreadable {
			sql += " AND false" // This spares looking through every dead intent.
		}
		parts = append(parts, "("+sql+oldest+")")
	}
	if states[0] == intent.Dead && f.Tool == "" && f.Within == nil && (f.Code == "" || f.Code == intent.CodeUnreadable) {
		parts = append(parts, "("+letterCandidates+p.equal("agent", f.Agent)+p.between("received_at", f.Since, f.Until)+p.past("received_at", ">", after)+oldest+")")
	}
	return collect(ctx, r, scanCandidate, "SELECT * FROM ("+strings.Join(parts, " UNION ALL ")+") found"+oldest, p...)
}

// Named finds the intents, in any state, and the open unreadable messages that have these ids, oldest first.
func (r *Reader) Named(ctx context.Context, ids []string) ([]Candidate, error) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !possible(id) })
	return collect(ctx, r, scanCandidate,
		intentCandidates+`id = ANY($1::text[]) UNION ALL `+letterCandidates+` AND id = ANY($1::text[]) ORDER BY at, id`, ids)
}

// DeadLetters lists dead intents and unreadable messages, oldest first.
func (r *Reader) DeadLetters(ctx context.Context, f DeadFilter, paging Paging) (page intent.Page[intent.DeadLetter], err error) {
	limit, after, err := paging.parse()
	if err = cmp.Or(err, f.Check()); err != nil {
		return page, err
	}
	found, err := r.Candidates(ctx, intent.Replay, f, after, limit+1)
	found, page.Next = cut(found, limit, func(c Candidate) (Position, int) { return c.Position(), len(c.ID) + len(c.Reason) })
	page.Items = make([]intent.DeadLetter, len(found))
	for i, c := range found {
		page.Items[i] = c.DeadLetter
	}
	return page, err
}

// DeadLetter returns a dead intent or an open unreadable message with its original bytes, or nil.
func (r *Reader) DeadLetter(ctx context.Context, id string) (*intent.DeadLetter, error) {
	found, err := r.Named(ctx, []string{id})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	c, sql := found[0], `SELECT raw FROM {schema}.payloads WHERE id = $1`
	if c.Unreadable() {
		sql = `SELECT body FROM {schema}.dead_letters WHERE id = $1`
	} else if c.State != intent.Dead {
		return nil, nil
	}
	bodies, err := collect(ctx, r, pgx.RowTo[[]byte], sql, id)
	if err != nil || len(bodies) == 0 {
		return nil, err
	}
	c.Body = bodies[0]
	return &c.DeadLetter, nil
}

// Equals finds, for each of these intents that has one, another of any age with
// the same tool and arguments that is neither failed nor a duplicate. It reads
// every claim, since an index would tax each intent for the sake of imports.
func (r *Reader) Equals(ctx context.Context, ids []string) (map[string]string, error) {
	equals := map[string]string{}
	if len(ids) == 0 {
		return equals, nil
	}
	b := &pgx.Batch{}
	b.Queue(`SELECT set_config('jit', 'off', true)`)
	b.Queue(r.qualify(`
		WITH asked AS (SELECT id, fingerprint FROM {schema}.dedupe WHERE id = ANY($1::text[])),
		alike AS MATERIALIZED (SELECT id, fingerprint, final_state FROM {schema}.dedupe WHERE fingerprint IN (SELECT fingerprint FROM asked)),
		standing AS (SELECT fingerprint, min(id) AS first, max(id) AS last FROM alike
			WHERE coalesce(final_state, (SELECT state FROM {schema}.intents WHERE id = alike.id), '') NOT IN ('failed', 'duplicate')
			GROUP BY fingerprint)
		SELECT id, CASE WHEN first <> id THEN first ELSE last END FROM asked JOIN standing USING (fingerprint)
		WHERE first <> id OR last <> id`), ids).Query(func(rows pgx.Rows) error {
		var id, equal string
		_, err := pgx.ForEachRow(rows, []any{&id, &equal}, func() error {
			equals[id] = equal
			return nil
		})
		return err
	})
	return equals, r.send(ctx, scanWithin, b)
}
