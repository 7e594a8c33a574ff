package dedupe

import "github.com/jackc/pgx/v5"

// A ClaimTable is the dedupe table of one schema, which the package migrations
// creates. Its methods queue statements, so that they share a round trip with
// the rest of a transaction. With nothing to do, a method queues nothing.
type ClaimTable struct{ load, take, end string }

// NewClaimTable returns the claims in a schema, whose name it quotes.
func NewClaimTable(schema string) ClaimTable {
	table := pgx.Identifier{schema, "dedupe"}.Sanitize()
	return ClaimTable{
		load: `SELECT id, agent, run, tool, fingerprint, coalesce(final_state, '')
			FROM ` + table + ` WHERE id = ANY($1::text[])`,
		take: `INSERT INTO ` + table + ` (id, agent, run, tool, fingerprint)
			SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bytea[])`,
		end: `UPDATE ` + table + ` d SET final_state = ended.state
			FROM unnest($1::text[], $2::text[]) ended (id, state) WHERE d.id = ANY(ARRAY[ended.id])`,
	}
}

// Load calls found with the claim on each of these ids that has one.
func (t ClaimTable) Load(b *pgx.Batch, ids []string, found func(Claim)) {
	if len(ids) == 0 {
		return
	}
	b.Queue(t.load, ids).Query(func(rows pgx.Rows) error {
		var c Claim
		var fingerprint []byte
		_, err := pgx.ForEachRow(rows, []any{&c.ID, &c.Agent, &c.Run, &c.Tool, &fingerprint, &c.FinalState}, func() error {
			copy(c.Fingerprint[:], fingerprint)
			found(c)
			return nil
		})
		return err
	})
}

// Take claims ids for good. One that is already taken fails the transaction, so
// lock each id and load it first, if a rival must not cost that.
func (t ClaimTable) Take(b *pgx.Batch, claims []Claim) {
	n := len(claims)
	if n == 0 {
		return
	}
	ids, agents, runs, tools, fingerprints := make([]string, n), make([]string, n), make([]string, n), make([]string, n), make([][]byte, n)
	for i := range claims {
		c := &claims[i]
		ids[i], agents[i], runs[i], tools[i], fingerprints[i] = c.ID, c.Agent, c.Run, c.Tool, c.Fingerprint[:]
	}
	b.Queue(t.take, ids, agents, runs, tools, fingerprints)
}

// SetFinalStates stores the FinalState of each of these claims, for when the rest of its record is gone.
func (t ClaimTable) SetFinalStates(b *pgx.Batch, claims []Claim) {
	if len(claims) == 0 {
		return
	}
	ids, states := make([]string, len(claims)), make([]string, len(claims))
	for i, c := range claims {
		ids[i], states[i] = c.ID, c.FinalState
	}
	b.Queue(t.end, ids, states)
}
