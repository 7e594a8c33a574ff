//go:build unix

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/evidence/chaos/audit"
	"github.com/semelhq/semel/internal/store/ledger"
)

// gather reads everyone's records, once the executors have stopped.
func (r *run) gather(ctx context.Context) (*audit.Records, error) {
	records := &r.load.Records
	r.provider.Close()
	r.gatherProvider(records)
	err := errors.Join(r.gatherIntents(ctx, records), r.gatherJournal(ctx, records), r.gatherOthers(ctx, records), r.gatherLosses(ctx, records), r.broker.readAll(ctx))
	records.Answers, records.Events = r.agents.answers, r.broker.events
	r.report.Traffic[published], r.report.Traffic[posted] = int(r.agents.published.Load()), int(r.agents.posted.Load())
	return records, err
}

func (r *run) gatherProvider(records *audit.Records) {
	orders := map[string]bool{"": true}
	for _, ask := range records.Asked {
		orders[ask.Args.Order] = true
	}
	for _, effect := range r.provider.Ledger() {
		orders[effect.Order] = true
		records.Effects = append(records.Effects, audit.Effect{ID: effect.ID, Key: effect.Key, Order: effect.Order, Amount: effect.Amount, At: effect.Time})
	}
	for order := range orders {
		for _, request := range r.provider.Requests(order) {
			records.Requests = append(records.Requests, audit.Request{
				Intent: request.Header.Get("X-Intent"), Key: request.Header.Get("X-Ref"), Tool: strings.TrimPrefix(request.Path, "/"),
				Body: request.Body, At: request.Time,
			})
		}
	}
}

func (r *run) gatherIntents(ctx context.Context, records *audit.Records) error {
	records.Intents = map[string]audit.Intent{}
	rows, _ := r.pool.Query(ctx, `SELECT `+ledger.IntentColumns+` FROM semel.intents i JOIN semel.payloads p USING (id)`)
	defer rows.Close()
	for rows.Next() {
		it, err := ledger.ScanIntent(rows)
		if err != nil {
			return err
		}
		var result struct{ ID string }
		_ = json.Unmarshal(it.Result, &result) // the audit misses it where there should be one
		record := audit.Intent{
			Agent: it.Agent, Tool: it.Tool, State: string(it.State), SameAs: it.SameAs, Args: it.Args.Raw(), Result: result.ID, Created: it.Created,
		}
		for _, a := range it.Attempts {
			record.Attempts = append(record.Attempts, audit.Attempt{Verdict: a.Verdict.String(), NotSent: a.NotSent, Cleared: a.Cleared != "", OnLookup: a.OnLookup})
			r.report.Attempts["warrant "+string(a.Warrant)]++
			if a.Lost {
				r.report.Attempts[lapsed]++
			}
			if a.Lost && a.Answered {
				r.report.Attempts[answeredLate]++
			}
		}
		records.Intents[it.ID] = record
	}
	return rows.Err()
}

func (r *run) gatherJournal(ctx context.Context, records *audit.Records) error {
	records.Journal = map[string][]audit.Entry{}
	var id string
	var entry audit.Entry
	rows, _ := r.pool.Query(ctx, `SELECT id, version, state, at,
		coalesce(jsonb_path_query_first(convert_from(notes, 'UTF8')::jsonb, '$[*] ? (exists(@.warrant)).n')::int, 0)
		FROM semel.journal ORDER BY id, version`)
	_, err := pgx.ForEachRow(rows, []any{&id, &entry.Version, &entry.State, &entry.At, &entry.Attempt}, func() error {
		records.Journal[id] = append(records.Journal[id], entry)
		return nil
	})
	return err
}

func (r *run) gatherOthers(ctx context.Context, records *audit.Records) (err error) {
	records.Plans = map[string]string{}
	var id, state string
	rows, _ := r.pool.Query(ctx, `SELECT id, state FROM semel.plans`)
	if _, err := pgx.ForEachRow(rows, []any{&id, &state}, func() error {
		records.Plans[id] = state
		return nil
	}); err != nil {
		return err
	}
	rows, _ = r.pool.Query(ctx, `SELECT id, kind, subject, role, open, opened_at,
		coalesce((convert_from(facts, 'UTF8')::jsonb #>> '{closed,at}')::timestamptz, 'epoch') FROM semel.cases`)
	if records.Cases, err = pgx.CollectRows(rows, pgx.RowToStructByPos[audit.Case]); err != nil {
		return err
	}
	return r.pool.QueryRow(ctx, countOutbox).Scan(&records.Outbox)
}
