package query

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
)

// Hours is how far back an [Activity] looks.
const Hours = 24

// An Activity is how every tool's intents stood at one time.
type Activity struct {
	At time.Time
	// From is when the first of the hours began. The last is the one that holds At.
	From  time.Time
	Tools map[string]*ToolActivity
}

// A ToolActivity counts one tool's intents by their present state.
type ToolActivity struct {
	// Backlog has those that are not final, whatever their age.
	Backlog map[intent.State]int
	// Hourly has those that were recorded in each hour.
	Hourly [Hours]map[intent.State]int
}

// Activity reads an index entry for each intent that it counts. Running totals
// would be quicker to read, but every commit would pay for them.
func (r *Reader) Activity(ctx context.Context, now time.Time) (*Activity, error) {
	known, err := r.Registrations(ctx)
	if err != nil {
		return nil, err
	}
	a := &Activity{At: now, From: now.UTC().Truncate(time.Hour).Add(-(Hours - 1) * time.Hour), Tools: map[string]*ToolActivity{}}
	var names []string
	for _, t := range known {
		counts := &ToolActivity{Backlog: map[intent.State]int{}}
		for hour := range counts.Hourly {
			counts.Hourly[hour] = map[intent.State]int{}
		}
		names, a.Tools[t.Name] = append(names, t.Name), counts
	}
	var edges, since []time.Time
	for hour := range Hours {
		edges = append(edges, a.From.Add(time.Duration(hour)*time.Hour))
	}
	for _, state := range intent.States() {
		if since = append(since, a.From); !state.Final() {
			since[len(since)-1] = time.Time{}
		}
	}
	type tally struct {
		Tool  string
		State intent.State
		// Hour is from 1, and 0 for what is older.
		Hour, N int
	}
	tallies, err := collectWithin(ctx, r, scanWithin, pgx.RowToStructByPos[tally], `
		SELECT t.name, wanted.state, hour, n
		FROM unnest($1::text[]) t (name), unnest($2::text[], $3::timestamptz[]) wanted (state, since), LATERAL (
			SELECT width_bucket(created_at, $4::timestamptz[]), count(*) FROM {schema}.intents
			WHERE tool = t.name AND state = wanted.state AND state <> 'running' AND created_at >= since GROUP BY 1) c (hour, n)
		UNION ALL SELECT tool, 'running', width_bucket(created_at, $4::timestamptz[]), count(*) FROM {schema}.intents
			WHERE state = 'running' AND tool = ANY($1::text[]) GROUP BY 1, 3`,
		names, intent.States(), since, edges)
	if err != nil {
		return nil, err
	}
	for _, count := range tallies {
		if !count.State.Final() {
			a.Tools[count.Tool].Backlog[count.State] += count.N
		}
		if count.Hour > 0 {
			a.Tools[count.Tool].Hourly[count.Hour-1][count.State] = count.N
		}
	}
	return a, nil
}
