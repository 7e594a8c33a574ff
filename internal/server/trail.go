package server

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/executor"
)

const (
	// maxUnrecorded is how many reloads may wait for the database.
	maxUnrecorded = 256
	// recordWithin bounds one statement.
	recordWithin = 10 * time.Second
	// byExecutor stands for the operator in an entry, since a file does not say who changed it.
	byExecutor = "(executor)"
)

// A revision is a configuration that has come into force, as the audit trail is told of it.
type revision struct {
	// id begins the id of each of its entries, so that one which is sent twice is recorded once.
	id      string
	note    string
	changes []config.Change
	outline map[string]string
}

// queueForAudit queues a reload for the audit trail. It never waits, so that a token can be revoked while the database is away.
func (s *server) queueForAudit(cause string, next *config.Config, changes []config.Change) {
	if s.options.Host == "" || len(changes) == 0 {
		return
	}
	select {
	case s.unrecorded <- revision{rand.Text(), fmt.Sprintf("the executor on %s reloaded, on %s", s.options.Host, cause), changes, next.Outline()}:
	default:
		s.log.Error().Msg("too many reloads wait for the database, so this one is only in the log, and not in the audit trail")
	}
}

// keepRecording puts the start, and then each reload, in the audit trail, until ctx ends. The outline is stored
// after the entries, so what an executor has not recorded when it stops is found by the next one to start.
func (s *server) keepRecording(ctx context.Context, first *config.Config) {
	if s.options.Host == "" {
		return
	}
	s.retryRecording(ctx, func() error {
		start, err := s.compareWithRecord(ctx, first)
		if err != nil || len(start.changes) == 0 {
			return err
		}
		return s.record(ctx, start)
	})
	for {
		select {
		case <-ctx.Done():
			return
		case reload := <-s.unrecorded:
			s.retryRecording(ctx, func() error { return s.record(ctx, reload) })
		}
	}
}

func (s *server) retryRecording(ctx context.Context, try func() error) {
	pauses := backoff.NewExponentialBackOff(backoff.WithMaxElapsedTime(0))
	_ = backoff.RetryNotify(try, backoff.WithContext(pauses, ctx), func(err error, _ time.Duration) { // It fails only when ctx ends.
		s.log.Warn().Err(s.config().Secrets.ScrubError(err)).Msg("a change of configuration is not yet in the audit trail")
	})
}

func (s *server) configurationTable() string {
	return pgx.Identifier{s.config().Namespace, "configuration"}.Sanitize()
}

// compareWithRecord says how a start's configuration differs from the last one recorded.
// Executors that start together with the same one come to the same id, and so make one set of entries.
func (s *server) compareWithRecord(ctx context.Context, cfg *config.Config) (revision, error) {
	ctx, cancel := context.WithTimeout(ctx, recordWithin)
	defer cancel()
	start := revision{note: fmt.Sprintf("the executor on %s started", s.options.Host), outline: cfg.Outline()}
	var lastID string
	var last map[string]string
	err := s.pool.QueryRow(ctx, "SELECT revision, outline FROM "+s.configurationTable()).Scan(&lastID, &last)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		start.changes = []config.Change{{Part: "configuration", How: "first recorded"}}
	case err != nil:
		return start, err
	default:
		start.changes = config.Changes(last, start.outline)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", lastID, start.outline))
	start.id = fmt.Sprintf("%x", sum[:12])
	return start, nil
}

// record makes an entry for each part that has changed, so that the trail's filters by tool and by agent find it.
func (s *server) record(ctx context.Context, r revision) error {
	for i, change := range r.changes {
		act := intent.Act{ID: fmt.Sprintf("act-%s-%d", r.id, i), Operator: byExecutor, Action: "configure", Subject: change.Part, Detail: change.How, Note: r.note}
		switch section, name, _ := strings.Cut(change.Part, "."); section {
		case "tools":
			act.Tool = name
		case "agents":
			act.Agent = name
		}
		if _, err := executor.Do(ctx, s.engine.Executor, rules.RecordAct{Act: record.Act{Act: act}}); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, recordWithin)
	defer cancel()
	_, err := s.pool.Exec(ctx, "INSERT INTO "+s.configurationTable()+` (revision, outline) VALUES ($1, $2)
		ON CONFLICT (only_row) DO UPDATE SET revision = excluded.revision, outline = excluded.outline`, r.id, r.outline)
	return err
}
