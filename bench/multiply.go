package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/semelhq/semel"
)

// A family is ten finished intents and one that waits, whose ids begin with its name.
// Semel writes family 0, and the others are copies.
const finishedInFamily = 10

func family(n int) string { return fmt.Sprintf("family%07d", n) }

func member(n, i int) string { return fmt.Sprintf("%s-%d", family(n), i) }

// seed has Semel write family 0.
func (r *runner) seed(ctx context.Context, schema string) (err error) {
	sys := &semelSystem{message: lone}
	defer func() { err = errors.Join(err, sys.stop()) }()
	if err := sys.startAgent(r.stack, schema); err != nil {
		return err
	}
	if _, err := sys.startExecutor(ctx, r.stack, schema, slots); err != nil {
		return err
	}
	var ids []string
	for i := range finishedInFamily {
		ids, r.orders = append(ids, member(0, i)), append(r.orders, order(member(0, i), 0))
	}
	if err := sys.doAll(ctx, ids); err != nil {
		return err
	}
	client, err := semel.NewClient(semel.ClientConfig{Conn: sys.agent.Conn(), Agent: agent, Namespace: schema})
	if err != nil {
		return err
	}
	later := refundIntent(member(0, finishedInFamily))
	later.NotBefore = time.Now().Add(24 * time.Hour)
	_, err = client.Publish(ctx, later)
	return err
}

// multiply copies the rows that name family 0, in whatever table, until there are n families.
// Indexes stay in place, so that they grow as they would in use.
func (s *stack) multiply(ctx context.Context, schema string, n int) error {
	tables, err := s.tables(ctx, schema)
	if err != nil {
		return err
	}
	pool, err := s.pool(ctx, min(runtime.NumCPU(), maxPool))
	if err != nil {
		return err
	}
	defer pool.Close()
	group, copying := errgroup.WithContext(ctx)
	for _, table := range tables {
		if strings.HasSuffix(table, ".outbox") {
			continue // an event that was left there is on its way out, and no part of the history
		}
		group.Go(func() error {
			const columns = `SELECT quote_ident(attname), atttypid::regtype::text FROM pg_attribute
				WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND attidentity = ''`
			var name, kind string
			var names, values []string
			rows, _ := pool.Query(copying, columns, table) // ForEachRow reports the error
			if _, err := pgx.ForEachRow(rows, []any{&name, &kind}, func() error {
				names, values = append(names, name), append(values, copyOf(name, kind, n))
				return nil
			}); err != nil {
				return err
			}
			// OFFSET 0 keeps the loop over families outermost, so rows lie in order of age.
			_, err := pool.Exec(copying, fmt.Sprintf(`WITH seed AS MATERIALIZED (SELECT * FROM %[1]s t WHERE strpos(t::text, '%[2]s') > 0)
				INSERT INTO %[1]s (%[3]s) SELECT copied.*
				FROM (SELECT n, 'family' || lpad(n::text, 7, '0') AS name FROM generate_series(1, %[5]d) n OFFSET 0) family,
				LATERAL (SELECT %[4]s FROM seed OFFSET 0) copied`, table, family(0), strings.Join(names, ", "), strings.Join(values, ", "), n-1))
			if err != nil {
				return fmt.Errorf("multiplying %s (does copyOf know its columns?): %w", table, err)
			}
			return nil
		})
	}
	if err := errors.Join(group.Wait(), s.tidy(ctx, schema)); err != nil {
		return err
	}
	_, err = s.admin.Exec(ctx, "CHECKPOINT") // or the turns would pay for writing the copies
	return err
}

// copyOf is the SQL for a column of a copy. What is a hash stays scattered, and what is unique stays so.
func copyOf(column, kind string, families int) string {
	value := "seed." + column
	renamed := func(text string) string { return fmt.Sprintf("replace(%s, '%s', family.name)", text, family(0)) }
	switch {
	case column == "fingerprint" && kind == "bytea":
		return fmt.Sprintf("substr(sha256(%[1]s || int4send(family.n)), 1, length(%[1]s))", value)
	case column == "reference" && kind == "text":
		return fmt.Sprintf("coalesce(nullif(%[1]s, '') || '-' || family.n, %[1]s)", value)
	case kind == "uuid":
		return fmt.Sprintf("md5(%s::text || family.n)::uuid", value)
	case kind == "timestamp with time zone":
		return fmt.Sprintf("%s - (%d - family.n) * interval '10 ms'", value, families)
	case kind == "bytea":
		return fmt.Sprintf("decode(%s, 'escape')", renamed("encode("+value+", 'escape')"))
	case kind == "text", kind == "text[]", kind == "json", kind == "jsonb":
		return renamed(value+"::text") + "::" + kind
	}
	return value
}
