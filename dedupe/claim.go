package dedupe

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
)

// A Claim is what an id stands for. It outlives pruning.
type Claim struct {
	ID, Agent, Run string
	// Tool is empty for a plan.
	Tool        string
	Fingerprint Fingerprint
	// FinalState is set once everything else has been pruned.
	FinalState string
	// Summary is what else is kept then.
	Summary []byte
}

// Conflict compares a later claim on the same id, and returns nil if it asks
// for the same thing. args are the later claim's, or nil for a plan. Another
// agent learns only that the id is not its own.
func (c Claim) Conflict(later Claim, args *intent.Args) *intent.Conflict {
	if later.Agent != c.Agent {
		return &intent.Conflict{ID: c.ID, Differs: []string{"agent"},
			Message: fmt.Sprintf("the id %q belongs to another agent; nothing was done, so choose another id", c.ID)}
	}
	var differs []string
	if later.Run != c.Run {
		differs = append(differs, "run")
	}
	switch {
	case later.Fingerprint == c.Fingerprint:
	case c.Tool == "" || later.Tool == "":
		differs = append(differs, "steps")
	default:
		if later.Tool != c.Tool {
			differs = append(differs, "tool")
		}
		if OfCall(c.Tool, args) != c.Fingerprint {
			differs = append(differs, "args")
		}
	}
	if differs == nil {
		return nil
	}
	return &intent.Conflict{ID: c.ID, Differs: differs, Message: fmt.Sprintf(
		"the id %q was first sent with different %s; the original stands and nothing more was done, so read its outcome before you ask for anything else",
		c.ID, strings.Join(differs, " and "))}
}

// A ClaimTable is the dedupe table of one schema, which the package migrations
// creates. Its methods queue statements, so that they share a round trip with
// the rest of a transaction. With nothing to do, a method queues nothing.
type ClaimTable struct{ load, take, end string }

// NewClaimTable returns the claims in a schema, whose name it quotes.
func NewClaimTable(schema string) ClaimTable {
	table := pgx.Identifier{schema, "dedupe"}.Sanitize()
	return ClaimTable{
		load: `SELECT id, agent, run, tool, fingerprint, coalesce(final_state, ''), summary
			FROM ` + table + ` WHERE id = ANY($1::text[])`,
		take: `INSERT INTO ` + table + ` (id, agent, run, tool, fingerprint)
			SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bytea[])`,
		end: `UPDATE ` + table + ` d SET final_state = ended.state, summary = ended.summary
			FROM unnest($1::text[], $2::text[], $3::bytea[]) ended (id, state, summary) WHERE d.id = ANY(ARRAY[ended.id])`,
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
		_, err := pgx.ForEachRow(rows, []any{&c.ID, &c.Agent, &c.Run, &c.Tool, &fingerprint, &c.FinalState, &c.Summary}, func() error {
			copy(c.Fingerprint[:], fingerprint)
			found(c)
			return nil
		})
		return err
	})
}

// Take claims ids for good. One that is already taken fails the transaction, so
// the caller first locks each id and loads its claim.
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

// SetFinalStates stores the FinalState and Summary of each of these claims, for when the rest of its record is gone.
func (t ClaimTable) SetFinalStates(b *pgx.Batch, claims []Claim) {
	if len(claims) == 0 {
		return
	}
	ids, states, summaries := make([]string, len(claims)), make([]string, len(claims)), make([][]byte, len(claims))
	for i, c := range claims {
		ids[i], states[i], summaries[i] = c.ID, c.FinalState, c.Summary
	}
	b.Queue(t.end, ids, states, summaries)
}
